package datasets

import (
	"math"
	"slices"
	"strings"
	"testing"
)

// numbered returns a set whose row i has the features (i, -i), and the label i mod classes or else the target 2i.
func numbered(rows, classes int) *Set[float64] {
	s := &Set[float64]{Features: 2, Classes: classes}
	for i := range rows {
		y := 2 * i
		if classes > 0 {
			y = i % classes
		}
		s.X, s.Y = append(s.X, float64(i), -float64(i)), append(s.Y, float64(y))
	}
	return s
}

func rowNumbers(x []float64) (rows []int) {
	for i := 0; i < len(x); i += 2 {
		rows = append(rows, int(x[i]))
	}
	return rows
}

func isEveryRowOnce(rows []int, n int) bool {
	return slices.Equal(slices.Sorted(slices.Values(rows)), rowNumbers(numbered(n, 0).X))
}

func TestSplitIsAStratifiedPartition(t *testing.T) {
	for _, classes := range []int{0, 2, 7} {
		for rows := 40; rows < 140; rows += 9 {
			train, validation, test, err := numbered(rows, classes).Split(0.1, 0.3, uint64(rows))
			if err != nil {
				t.Fatal(err)
			}
			if !isEveryRowOnce(rowNumbers(slices.Concat(train.X, validation.X, test.X)), rows) {
				t.Fatalf("%d rows, %d classes: not a partition", rows, classes)
			}
			for share, part := range map[float64]*Set[float64]{0.6: train, 0.1: validation, 0.3: test} {
				if math.Abs(float64(part.Rows())-share*float64(rows)) > 1.5 {
					t.Errorf("%d of %d rows for a share of %v", part.Rows(), rows, share)
				}
				counts := make([]float64, classes)
				for i, row := range rowNumbers(part.X) {
					if part.Y[i] != numbered(rows, classes).Y[row] {
						t.Fatalf("row %d lost its target", row)
					}
					if classes > 0 {
						counts[row%classes]++
					}
				}
				for class, n := range counts {
					if math.Abs(n-share*float64(rows)/float64(classes)) > 2 {
						t.Errorf("%d rows, share %v: %v rows of class %d of %d", rows, share, n, class, classes)
					}
				}
			}
		}
	}
}

func TestSplitFollowsItsSeed(t *testing.T) {
	testRows := func(seed uint64) []float64 {
		_, validation, test, err := numbered(100, 3).Split(0, 0.2, seed)
		if err != nil || validation != nil {
			t.Fatal(validation, err)
		}
		return test.X
	}
	if first := testRows(1); !slices.Equal(first, testRows(1)) || slices.Equal(first, testRows(2)) {
		t.Error("equal seeds must give equal splits, and others other splits")
	}
}

func TestARareClassIsTrainedOn(t *testing.T) {
	s := numbered(30, 2)
	s.Classes, s.Y[11] = 3, 2
	for seed := range uint64(20) {
		if train, _, _, err := s.Split(0.4, 0.4, seed); err != nil || !slices.Contains(train.Y, 2) {
			t.Fatalf("seed %d: labels %v, error %v", seed, train.Y, err)
		}
	}
}

func TestBadSetsAndSplitsAreErrors(t *testing.T) {
	split := func(s *Set[float64], validation, test float64) error {
		_, _, _, err := s.Split(validation, test, 1)
		return err
	}
	for want, err := range map[string]error{
		"no rows":          split(nil, 0.2, 0.2),
		"too few":          split(numbered(2, 0), 0.2, 0.2),
		"nothing to train": split(numbered(10, 0), 0.5, 0.5),
		"NaN":              split(numbered(10, 0), math.NaN(), 0.5),
		"Features = 2":     split(&Set[float64]{X: make([]float64, 5), Features: 2}, 0, 0),
		"Y has 3":          split(&Set[float64]{X: make([]float64, 4), Y: make([]float64, 3), Features: 2}, 0, 0),
		"label 2":          split(&Set[float64]{X: []float64{0, 0}, Y: []float64{1, 2}, Features: 1, Classes: 2}, 0, 0),
		"label 0.5":        split(&Set[float64]{X: []float64{0}, Y: []float64{0.5}, Features: 1, Classes: 2}, 0, 0),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestLabelNoiseChangesExactlyItsShare(t *testing.T) {
	clean := numbered(1000, 4)
	noisy, err := clean.WithLabelNoise(0.4, 1)
	if err != nil {
		t.Fatal(err)
	}
	shifts := make([]int, 4)
	for i, y := range noisy.Y {
		shifts[int(y-clean.Y[i]+4)%4]++
	}
	if shifts[0] != 600 || slices.Min(shifts) < 100 || !slices.Equal(clean.Y, numbered(1000, 4).Y) {
		t.Errorf("labels moved by 0 to 3 classes: %v; want 600 and about 133 of each other, in a copy", shifts)
	}
}

func dealt(t *testing.T, b *Batches[float64], size, from, to int) (rows []int) {
	t.Helper()
	x, y := make([]float64, 2*size), make([]float64, size)
	for step := from; step < to; step++ {
		if err := b.Fill(x, y, step); err != nil {
			t.Fatal(err)
		}
		for i, row := range rowNumbers(x) {
			if x[2*i+1] != -float64(row) || y[i] != float64(2*row) {
				t.Fatalf("row %d came as %v, %v", row, x[2*i:2*i+2], y[i])
			}
		}
		rows = append(rows, rowNumbers(x)...)
	}
	return rows
}

func TestEachPassTakesEveryRowOnce(t *testing.T) {
	for _, size := range []int{1, 4, 11, 25} {
		rows := dealt(t, &Batches[float64]{Set: numbered(11, 0), Seed: 1}, size, 0, 22)
		for pass := range slices.Chunk(rows, 11) {
			if !isEveryRowOnce(pass, 11) {
				t.Fatalf("batch %d: a pass took %v", size, pass)
			}
		}
		if slices.Equal(rows[:11], rows[11:22]) {
			t.Error("two passes have one order")
		}
	}
}

func TestABatchDependsOnItsSeedAndNumberAlone(t *testing.T) {
	for _, replace := range []bool{false, true} {
		batches := func(seed uint64) *Batches[float64] {
			return &Batches[float64]{Set: numbered(11, 0), Seed: seed, Replace: replace}
		}
		all := dealt(t, batches(1), 4, 0, 20)
		if !slices.Equal(all[4*13:], dealt(t, batches(1), 4, 13, 20)) || slices.Equal(all, dealt(t, batches(2), 4, 0, 20)) {
			t.Errorf("Replace %t: batches depend on what came before, or not on the seed", replace)
		}
		b, x, y, step := batches(1), make([]float64, 8), make([]float64, 4), 0
		if n := testing.AllocsPerRun(50, func() { _ = b.Fill(x, y, step); step++ }); n != 0 {
			t.Errorf("Replace %t: %v allocations a batch", replace, n)
		}
	}
}

func TestDrawsWithReplacementAreUniformFromStepToStep(t *testing.T) {
	rows := dealt(t, &Batches[float64]{Set: numbered(10, 0), Seed: 1, Replace: true}, 1, 0, 20_001)
	var pairs [100]float64
	for i := range 20_000 {
		pairs[rows[i]*10+rows[i+1]]++
	}
	var chiSquare float64
	for _, n := range pairs {
		chiSquare += (n - 200) * (n - 200) / 200
	}
	if chiSquare < 55 || chiSquare > 160 {
		t.Errorf("χ² = %v over 100 pairs of successive rows", chiSquare)
	}
}

// The figures are those of scikit-learn's load_digits.
func TestDigits(t *testing.T) {
	s := Digits[float32]()
	counts, ink := make([]int, 10), 0.0
	for _, y := range s.Y {
		counts[int(y)]++
	}
	for _, x := range s.X {
		ink += 16 * float64(x)
	}
	if s.Check() != nil || s.Rows() != 1797 || ink != 561718 || !slices.Equal(counts, []int{178, 182, 177, 183, 181, 182, 181, 179, 174, 180}) {
		t.Errorf("%d rows, classes %v, pixels summing to %v", s.Rows(), counts, ink)
	}
	if s.X[2] = 9; Digits[float32]().X[2] != 5.0/16 {
		t.Error("Digits must return a copy")
	}
}
