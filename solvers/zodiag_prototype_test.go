package solvers

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/basinopt/basin/solvers/internal/zeroth"
	"github.com/basinopt/basin/solvers/internal/zodiag"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize/functions"
)

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The NumPy prototype has no audit, which cannot act in the first 200 steps.
func TestZoDiagMatchesPrototype(t *testing.T) {
	var trace struct {
		Start, End []float64
		Normals    [][zodiag.Pairs][]float64
	}
	// The trace is of an independent NumPy prototype on Rosenbrock's function, given these normals.
	readJSON(t, "testdata/zodiag_trace.json", &trace)
	r, w, inertia := new(zodiagRule[float64]), flatWeights(trace.Start), 0.0
	for _, directions := range trace.Normals {
		for _, u := range directions {
			floats.Scale(math.Sqrt(float64(len(u))/floats.Dot(u, u)), u)
		}
		stepRule(t, zeroth.NewJob("ZoDiag", &ZoDiag{FirstRadius: 1}, r), w, functions.ExtendedRosenbrock{}.Func, func() {
			for k, u := range directions {
				r.u[k].Write(u)
			}
		})
		inertia = max(inertia, r.control.Inertia)
	}
	sameVector(t, trace.Start, trace.End)
	if inertia <= 1 {
		t.Error("the trace never reaches momentum")
	}
}
