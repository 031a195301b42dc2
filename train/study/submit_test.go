package study

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestSubmitWithoutSlurm(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	err := Submit(t.Context(), "powerhp-table1", Slurm{Dir: t.TempDir(), Program: "basin"})
	if err == nil || !strings.Contains(err.Error(), "no Slurm") {
		t.Errorf("got %v", err)
	}
}

func TestASnapshotFindsItsDataFromAnywhere(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	file, err := load(write(t, home, "steps: &n 7\ntrials: *n\ndata-folder: sets\nproblems: [{data: rows.csv}]\nsolvers: sgd"))
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := file.snapshot()
	if err != nil {
		t.Fatal(err)
	}
	s, err := Load(write(t, elsewhere, string(snapshot)))
	if err != nil || s.Trials != 7 || s.Problems[0].Name != "rows.csv" || s.Problems[0].Data.Path != filepath.Join(home, "sets", "rows.csv") {
		t.Errorf("got %+v, %v", s, err)
	}
}
