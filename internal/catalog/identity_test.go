package catalog

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"
)

const smallProblem = "linear-regression:d=3,rows=40,batch=8,precision=float64"

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Users' folders and checkpoints hold these texts.
func TestAddedSettingsLeaveReleasedIdentitiesAlone(t *testing.T) {
	var released struct {
		Problem string
		Solvers map[string]string
	}
	readJSON(t, "testdata/released.json", &released)
	for name, want := range released.Solvers {
		if p, s := parsed(t, smallProblem, name); s.Canonical() != want || p.Canonical != released.Problem {
			t.Errorf("%s on %s, want %s on %s", s.Canonical(), p.Canonical, want, released.Problem)
		}
	}
	p, s := parsed(t, smallProblem+",metric=rmse,iterate=best", "sgd:relative-clip=0,relative-weight-decay=0,weight-decay-until=1,loss=own,iterate=best")
	if s.Identity() != released.Solvers["sgd"] || p.Canonical != released.Problem {
		t.Errorf("spelling out the released values gives %s on %s", s.Identity(), p.Canonical)
	}
}

func TestALaterRevisionIsAnotherSolver(t *testing.T) {
	_, s := parsed(t, smallProblem, "sgd")
	for revision, suffix := range map[int]string{1: "", 2: " revision 2"} {
		if s.entry.revision = func(values) int { return revision }; s.Identity() != s.Canonical()+suffix {
			t.Errorf("revision %d: %s", revision, s.Identity())
		}
	}
}

// If this fails, a solver's results have changed: raise its revision, and add a line to the file for the new identity.
func TestAnIdentityKeepsItsResults(t *testing.T) {
	var known map[string]float64
	readJSON(t, "testdata/revisions.json", &known)
	p, err := ParseProblem(smallProblem, "mlp:widths=4")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range Solvers() {
		s, _ := ParseSolver(e.Name)
		s = s.For(p)
		r, err := trial(t, p, s, 1, 20)
		if err != nil {
			t.Fatal(e.Name, err)
		}
		key := e.Name + strings.TrimPrefix(s.Identity(), s.Canonical())
		if got := r.Last.ValidationLoss; !(math.Abs(got/known[key]-1) < 1e-6) {
			t.Errorf("%q: %v, and the file has %v", key, got, known[key])
		}
	}
}
