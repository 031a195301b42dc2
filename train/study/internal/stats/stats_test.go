package stats

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"
)

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-9*math.Abs(want)) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func singly(values []float64) Grouped { return slices.Collect(slices.Chunk(values, 1)) }

func TestDependentValues(t *testing.T) {
	// Nadeau and Bengio's variance is (1/n + overlap)·s², and here s² is 5/3. Student's quantile is for 3 degrees of freedom.
	near(t, "the high end with overlap", singly([]float64{1, 2, 3, 4}).Mean(0.25).High, 2.5+3.182446305284263*math.Sqrt(0.5*5/3))
	near(t, "the high end of groups", Grouped{{0, 2}, {2, 2}, {3, 3}, {9, -1}}.Mean(0).High, Mean([]float64{1, 2, 3, 4}).High)
	if alike, mixed := (Grouped{{1, 1}, {1, 1}, {0, 0}, {0, 0}}).Rate(0), singly([]float64{1, 1, 1, 1, 0, 0, 0, 0}).Rate(0); alike.High <= mixed.High {
		t.Errorf("successes that come in groups give %v, and independent ones %v", alike, mixed)
	}
}

func TestAgainstSciPy(t *testing.T) {
	var reference struct {
		Paired []struct {
			Differences []float64
			T           float64
			StudentP    float64 `json:"t_p"`
			WilcoxonP   float64 `json:"wilcoxon_p"`
		}
		Wilson []struct {
			Successes, Trials int
			Interval          [2]float64
		} `json:"wilson_95"`
		McNemar []struct {
			A int `json:"only_a"`
			B int `json:"only_b"`
			P float64
		} `json:"mcnemar_exact"`
	}
	data, err := os.ReadFile("testdata/statistics.json")
	if err == nil {
		err = json.Unmarshal(data, &reference)
	}
	if err != nil || len(reference.Paired)*len(reference.Wilson)*len(reference.McNemar) == 0 {
		t.Fatal("no reference values: ", err)
	}
	for _, c := range reference.Paired {
		mean, stdErr := meanAndError(c.Differences)
		near(t, "t", mean/stdErr, c.T)
		p, _ := singly(c.Differences).T(0)
		near(t, "Student's test", p, c.StudentP)
		p, _ = Wilcoxon(c.Differences)
		near(t, "Wilcoxon", p, c.WilcoxonP)
	}
	for _, c := range reference.Wilson {
		got := singly(append(slices.Repeat([]float64{1}, c.Successes), make([]float64, c.Trials-c.Successes)...)).Rate(0)
		near(t, "Wilson's low end", got.Low, c.Interval[0])
		near(t, "Wilson's high end", got.High, c.Interval[1])
	}
	for _, c := range reference.McNemar {
		near(t, "McNemar", McNemar(c.A, c.B), c.P)
	}
}

func TestIntervals(t *testing.T) {
	x := make([]float64, 20)
	for i := range x {
		x[i] = float64(20 - i)
	}
	// Student's quantile for 19 degrees of freedom; the sign test's ranks for 20 values are 6 and 15.
	near(t, "the mean's high end", Mean(x).High, 10.5+2.093024054408263*math.Sqrt(35.0/20))
	if got, want := Median(x), (Estimate{10.5, 6, 15}); got != want {
		t.Errorf("Median = %v, want %v", got, want)
	}
	near(t, "the mean of huge values", Mean([]float64{1e300, 3e300}).High, (2+12.706204736174694)*1e300)
}

func TestWilcoxonWithTiesCountsEverySigning(t *testing.T) {
	differences := []float64{1, 1, -1, 2, 0.1 + 1.9, 3, -4, 5, 0}
	ranks := []float64{2, 2, 2, 4.5, 4.5, 6, 7, 8}
	extreme := 0.0
	for signs := range 1 << len(ranks) {
		sum := 0.0
		for i, r := range ranks {
			sum += r * float64(signs>>i&1)
		}
		if min(sum, 36-sum) <= 2+7 {
			extreme++
		}
	}
	p, positive := Wilcoxon(differences)
	near(t, "Wilcoxon", p, extreme/256)
	if !positive {
		t.Error("the positive differences should lead")
	}
}

func TestIdenticalResultsAndSingleTrials(t *testing.T) {
	for _, x := range [][]float64{{0.1}, {0.1, 0.1, 0.1}} {
		if want := (Estimate{0.1, 0.1, 0.1}); Mean(x) != want || Median(x) != want {
			t.Errorf("%v: mean %v, median %v", x, Mean(x), Median(x))
		}
	}
	for _, d := range [][]float64{{}, {0}, {3}, make([]float64, 60)} {
		student, _ := singly(d).T(0)
		if p, _ := Wilcoxon(d); p != 1 || student != 1 {
			t.Errorf("%v: Wilcoxon %v, t %v, want 1", d, p, student)
		}
	}
	near(t, "McNemar", McNemar(0, 0), 1)
}

func TestHolm(t *testing.T) {
	p := []float64{0.25, 0.0625, 0.75, 0.0625}
	Holm([]*float64{&p[0], &p[1], &p[2], &p[3]})
	if want := []float64{0.5, 0.25, 0.75, 0.25}; !slices.Equal(p, want) {
		t.Errorf("got %v, want %v", p, want)
	}
}
