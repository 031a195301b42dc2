//go:build !static

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/device/devicetest"
)

func TestScriptsOnGPU(t *testing.T) {
	devicetest.NeedEmulated(t)
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/gpu",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus},
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"BASIN_CUDA_PATH", "BASIN_CUDA_CACHE", "STANDIN_NVRTC"} {
				env.Setenv(name, os.Getenv(name))
			}
			models, err := filepath.Abs("../../models/language/testdata")
			env.Setenv("MODELS", models)
			return err
		},
	})
}

func TestEachRankTakesItsOwnCardOnGPU(t *testing.T) {
	devicetest.NeedEmulated(t)
	t.Setenv("STANDIN_CARDS", "2")
	name := func(choice string, rank int) string {
		var f deviceFlags
		if err := f.choice.Set(choice); err != nil {
			t.Fatal(err)
		}
		d, err := f.open(rank)
		if err != nil {
			t.Fatal(err)
		}
		defer d.Close()
		return d.String()
	}
	first, second := name("cuda", 0), name("cuda", 1)
	if first == second || name("cuda", 2) != first || name("cuda:1", 0) != second {
		t.Errorf("ranks 0 to 2 take %s, %s and %s", first, second, name("cuda", 2))
	}
}

func TestFallbacksAreNamedOnceOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	x := gorgonia.NewMatrix(gorgonia.NewGraph(), gorgonia.Float32, gorgonia.WithShape(2, 3), gorgonia.WithName("x"))
	if _, err := graph.NewObjective[float32](gorgonia.Must(gorgonia.Sparsemax(x, 1)), nil, graph.On(d)); err != nil {
		t.Fatal(err)
	}
	var f deviceFlags
	var out strings.Builder
	f.report(&out, d)
	if f.report(&out, d); strings.Count(strings.ToLower(out.String()), "run on the cpu: sparsemax") != 1 {
		t.Errorf("it printed %q", &out)
	}
}
