package matrix

import (
	"math/rand/v2"
	"testing"
)

func TestStructureTellsRandomMatricesFromOthers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	draws := map[string]func() float64{"normal": rng.NormFloat64, "from 0 to 1": rng.Float64, "constant": func() float64 { return 0.1 }}
	for name, draw := range draws {
		for range 200 {
			s := Shape{2 + rng.IntN(70), 2 + rng.IntN(70)}
			x := make([]float64, s.Rows*s.Cols)
			for i := range x {
				x[i] = draw()
			}
			if z := Structure(x, s); !(z < 8) {
				t.Errorf("%s, %v: %v", name, s, z)
			}
		}
	}
	for _, s := range []Shape{{40, 90}, {90, 40}} {
		x := make([]float64, s.Rows*s.Cols)
		for i := range x {
			x[i] = rng.NormFloat64() + float64((i/s.Cols%3-1)*(i%s.Cols%3-1))
		}
		if z := Structure(x, s); z < 8 {
			t.Errorf("noise and a matrix of rank 1, %v: %v", s, z)
		}
	}
}
