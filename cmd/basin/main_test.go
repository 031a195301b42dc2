package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts this test binary on the PATH as "basin".
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"basin": main, "scorer": scorer})
}

// needsCommand skips a test where this binary cannot start itself, as under an emulator.
func needsCommand(t *testing.T) {
	t.Helper()
	if err := exec.Command("basin", "--help").Run(); errors.Is(err, syscall.ENOEXEC) {
		t.Skip(err)
	}
}

func TestScripts(t *testing.T) {
	needsCommand(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": wantStatus, "attempt": wantAttempt, "release": enterRelease, "trials": wantTrials, "kept": wantKept,
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each command waits a second under the race detector
			models, err := filepath.Abs("../../models/language/testdata")
			env.Setenv("MODELS", models)
			released, releasedErr := filepath.Abs("testdata/released")
			env.Setenv("RELEASED", released)
			return errors.Join(err, releasedErr)
		},
	})
}

// wantStatus is the script command "status N program args...".
func wantStatus(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N program [args...]")
	}
	err := ts.Exec(args[1], args[2:]...)
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// wantAttempt is the script command "attempt program args...", for a run so short that it may not beat its start.
func wantAttempt(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[0], args[1:]...); err != nil && !strings.Contains(ts.ReadFile("stderr"), "no step beat the start") {
		ts.Fatalf("%v", err)
	}
}
