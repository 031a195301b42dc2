package catalog

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/train"
)

// The metric trusts the mean that a distribution states.
func TestALawsDrawsHaveItsMean(t *testing.T) {
	for name, target := range map[string]distribution{"bernoulli": bernoulli(0.04), "poisson": poisson(0.5), "log-normal": logNormal(1), "hurdle": hurdle(0.15)} {
		rng, draws, mean := rand.New(rand.NewPCG(1, 2)), make([]float64, 50_000), 0.0
		for i := range draws {
			draws[i], mean = target(0.8, -0.6, rng)
		}
		if got, deviation := stat.MeanStdDev(draws, nil); math.Abs(got-mean) > 4*stat.StdErr(deviation, float64(len(draws))) {
			t.Errorf("%s: the draws average %v, and the distribution says %v", name, got, mean)
		}
	}
}

func TestOnlyTheTestSetHoldsTrueMeans(t *testing.T) {
	p, _ := parsed(t, "zero-inflated", "sgd")
	instance := instanceOf(t, p, 1)
	for i, part := range []datasets.Source{instance.Train, instance.Validation, instance.Test} {
		y, zeros := part.(*datasets.Set[float32]).Y, 0.0
		for _, amount := range y {
			if amount == 0 {
				zeros++
			}
		}
		if share, want := zeros/float64(len(y)), []float64{0.85, 0.85, 0}[i]; math.Abs(share-want) > 0.03 {
			t.Errorf("%v of part %d is zero, want %v", share, i, want)
		}
	}
}

func TestTheLossOnCountsIsTheWholeLikelihood(t *testing.T) {
	p, _ := parsed(t, "counts:mean=3,precision=float64", "sgd")
	instance := instanceOf(t, p, 1)
	var want float64
	for _, count := range instance.Test.(datasets.Fields)["count"].(datasets.Values[float64]) {
		want -= distuv.Poisson{Lambda: 1}.LogProb(count) / testRows // the start predicts 1
	}
	e, _ := train.NewEvaluator(instance.Model, 1)
	if got, err := instance.Metric.Measure(e, instance.Test); err != nil || math.Abs(got-want) > 1e-9 {
		t.Errorf("%v, %v; want %v", got, err, want)
	}
}

func TestTheFeaturesTellOfTheTarget(t *testing.T) {
	spread := func(y []float64) float64 { return stat.StdDev(y, nil) }
	entropy := func(y []float64) float64 { return distuv.Bernoulli{P: stat.Mean(y, nil)}.Entropy() }
	likelihood := func(y []float64) (loss float64) {
		constant := distuv.Poisson{Lambda: stat.Mean(y, nil)}
		for _, count := range y {
			loss -= constant.LogProb(count) / float64(len(y))
		}
		return loss
	}
	for _, c := range []struct {
		problem, target string
		constant        func(y []float64) float64 // the score of the best constant
		share           float64
	}{
		{"rare-events", "", entropy, 0.95}, {"counts", "count", likelihood, 0.95}, {"clicks", "click", entropy, 0.95},
		{"zero-inflated", "", spread, 0.6}, {"skewed", "", spread, 0.6}, {"factorization:biases=true", "rating", spread, 0.7},
	} {
		p, s := parsed(t, c.problem, "adamw:iterate=last")
		var y []float64
		switch test := instanceOf(t, p, 1).Test.(type) {
		case *datasets.Set[float32]:
			y = datasets.Convert[float64](test).Y
		case datasets.Fields:
			for row := range test.Rows() {
				y = test[c.target].AppendRow(y, row)
			}
		}
		if r, err := trial(t, p, s, 1, p.Steps); err != nil || r.Best.Step != p.Steps || !(r.Test < c.share*c.constant(y)) {
			t.Errorf("%s: %+v, %v; a constant scores %v", c.problem, r, err, c.constant(y))
		}
	}
}
