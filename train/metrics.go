package train

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/datasets"
)

// classified calls visit with the scores and the class of each label. A row has one label, or one for each step.
func (e *Evaluator) classified(metric string, data datasets.Source, visit func(scores []float64, class int)) error {
	fits := true
	err := e.scorer.outputs(data, func(_ int, output, labels []float64) {
		fits = fits && len(labels) > 0 && len(output) > len(labels) && len(output)%len(labels) == 0
		for i := 0; fits && i < len(labels); i++ {
			classes := len(output) / len(labels)
			if fits = labels[i] >= 0 && labels[i] < float64(classes); fits {
				visit(output[i*classes:][:classes], int(labels[i]))
			}
		}
	})
	if err == nil && !fits {
		err = fmt.Errorf("train: %s needs a label for each row and an Output with a score for each class", metric)
	}
	return err
}

// A row with a NaN score has no highest one.
func highest(scores []float64) int { return slices.Index(scores, slices.Max(scores)) }

// Accuracy returns the share of labels that have the highest Output. A row has one label, or one for each step.
func (e *Evaluator) Accuracy(data datasets.Source) (float64, error) {
	var count, right float64
	err := e.classified("accuracy", data, func(scores []float64, class int) {
		if count++; highest(scores) == class {
			right++
		}
	})
	return right / count, err
}

// BalancedAccuracy returns the mean, over the classes that the data has, of the accuracy on each.
func (e *Evaluator) BalancedAccuracy(data datasets.Source) (float64, error) {
	var rows, right []float64
	err := e.classified("balanced accuracy", data, func(scores []float64, class int) {
		if rows == nil {
			rows, right = make([]float64, len(scores)), make([]float64, len(scores))
		}
		if rows[class]++; highest(scores) == class {
			right[class]++
		}
	})
	var sum, classes float64
	for class, n := range rows {
		if n > 0 {
			sum, classes = sum+right[class]/n, classes+1
		}
	}
	return sum / classes, err
}

// LogLoss returns the mean of −log p, where p is the softmax of Output at the row's label.
func (e *Evaluator) LogLoss(data datasets.Source) (float64, error) {
	var sum, rows float64
	err := e.classified("the log-loss", data, func(scores []float64, class int) {
		sum, rows = sum+floats.LogSumExp(scores)-scores[class], rows+1
	})
	return sum / rows, err
}

// AUC returns the area under the ROC curve of the softmax of Output, for each class against the rest,
// averaged over the classes that the data has.
func (e *Evaluator) AUC(data datasets.Source) (float64, error) {
	var own, other [][]float64 // by class, its log odds on its own rows and on the others
	var rest []float64
	err := e.classified("the AUC", data, func(scores []float64, class int) {
		if own == nil {
			own, other = make([][]float64, len(scores)), make([][]float64, len(scores))
		}
		// Probabilities would round to 1 and tie. Only the top class can come near that.
		total, top := floats.LogSumExp(scores), highest(scores)
		for c, score := range scores {
			odds := score - total - math.Log1p(-math.Exp(score-total))
			if c == top {
				rest = append(append(rest[:0], scores[:c]...), scores[c+1:]...)
				odds = score - floats.LogSumExp(rest)
			}
			if c == class {
				own[c] = append(own[c], odds)
			} else {
				other[c] = append(other[c], odds)
			}
		}
	})
	var sum, classes float64
	for c := range own {
		if len(own[c]) > 0 && len(other[c]) > 0 {
			sum, classes = sum+chanceOfHigher(own[c], other[c]), classes+1
		}
	}
	if err == nil && classes == 0 {
		err = errors.New("train: the AUC needs rows of at least two classes")
	}
	return sum / classes, err
}

// chanceOfHigher is the share of pairs in which a's value exceeds b's. A tie counts half. It sorts b.
func chanceOfHigher(a, b []float64) float64 {
	if floats.HasNaN(a) || floats.HasNaN(b) {
		return math.NaN()
	}
	slices.Sort(b)
	halves := 0
	for _, v := range a {
		below, _ := slices.BinarySearch(b, v)
		notAbove, _ := slices.BinarySearch(b, math.Nextafter(v, math.Inf(1)))
		halves += below + notAbove
	}
	return float64(halves) / (2 * float64(len(a)) * float64(len(b)))
}

// RMSE returns the root mean squared difference between Output and the targets.
func (e *Evaluator) RMSE(data datasets.Source) (float64, error) {
	square, err := e.meanOverErrors("the root mean squared error", data, func(d float64) float64 { return d * d })
	return math.Sqrt(square), err
}

// MAE returns the mean absolute difference between Output and the targets.
func (e *Evaluator) MAE(data datasets.Source) (float64, error) {
	return e.meanOverErrors("the mean absolute error", data, math.Abs)
}

// meanOverErrors averages a function of the differences between Output and the targets.
func (e *Evaluator) meanOverErrors(metric string, data datasets.Source, f func(float64) float64) (float64, error) {
	var sum, count float64
	fits := true
	err := e.scorer.outputs(data, func(_ int, output, target []float64) {
		if fits = fits && len(output) == len(target); !fits {
			return
		}
		for i, y := range target {
			sum, count = sum+f(output[i]-y), count+1
		}
	})
	if err == nil && !fits {
		err = fmt.Errorf("train: %s needs an Output with a value for each target", metric)
	}
	return sum / count, err
}
