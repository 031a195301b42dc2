//go:build !static

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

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
