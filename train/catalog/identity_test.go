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

func TestAStoredIdentityNeedNotHaveEverySetting(t *testing.T) {
	p, s := parsed(t, smallProblem, "sgd:momentum=0.5")
	for stored, same := range map[string]bool{
		s.Identity(): true,
		"sgd:decay=cosine,momentum=0.5,rate=0.005":        true,
		"sgd:clip=0,decay=cosine,momentum=0.5,rate=0.005": true,
		"sgd:clip=1,decay=cosine,momentum=0.5,rate=0.005": false,
		"sgd:decay=cosine,rate=0.005":                     false,
		"momentum:decay=cosine,momentum=0.5,rate=0.005":   false,
		s.Canonical() + " revision 2":                     false,
	} {
		if (Brief(stored) == Brief(s.Identity())) != same {
			t.Errorf("%s against %s: want %t", stored, s.Identity(), same)
		}
	}
	p.Formerly = []string{"linear-regression:d=4 linear"}
	for stored, same := range map[string]bool{
		"linear-regression:batch=8,d=3,noise=0.1,precision=float64,rows=40 linear":       true,
		"linear-regression:batch=32,d=4 linear":                                          true,
		"linear-regression:batch=8,d=3,iterate=last,precision=float64,rows=40 linear":    false,
		"linear-regression:batch=8,d=3,noise=0.1,precision=float64,rows=40 mlp:widths=4": false,
	} {
		if p.Is(stored) != same {
			t.Errorf("%s against %s: want %t", stored, p.Canonical, same)
		}
	}
}

// Brief finds an entry by its name alone.
func TestNoTwoEntriesShareAName(t *testing.T) {
	if all := allEntries(); len(defaultPairs()) != len(all) {
		t.Errorf("%d entries have %d names", len(all), len(defaultPairs()))
	}
}

func TestAStoredSolverIgnoresNewPresets(t *testing.T) {
	p, _ := parsed(t, smallProblem, "sgd")
	for _, e := range Solvers() {
		_, began := parsed(t, smallProblem, e.Name)
		s, err := StoredSolver(began.Canonical())
		if err != nil {
			t.Fatal(err)
		}
		if name := s.NameOn(p); name != e.Name {
			t.Errorf("%s is called %s", e.Name, name)
		}
		changed := *p
		changed.presets = map[string]string{e.Name: "batch=3"}
		if s = s.For(&changed); s.Canonical() != began.Canonical() {
			t.Errorf("%s became %s", began.Canonical(), s.Canonical())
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
