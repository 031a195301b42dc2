package store

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func add(t *testing.T, s *Store, r *Record) {
	t.Helper()
	if err := s.Add(r); err != nil {
		t.Fatal(err)
	}
}

func folderWith(t *testing.T, content []byte) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.jsonl"), content, 0o666); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFormat1(t *testing.T) {
	want := &Record{
		ID: ID{1}, Validation: 0.25, Metric: 0.5, Extras: []Extra{{"least error", 0.125}},
		Steps: 20, Evaluations: 40, BestStep: 10, Seconds: 0.01, Curve: []float32{1, 0.5, 0.5}, Every: 10,
		Origin: &Origin{1, "v0.1.0", "go1.26.0", "amd64"},
	}
	if got := open(t, "testdata").Get(ID{1}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAFileCutAnywhereLosesOnlyItsLastLine(t *testing.T) {
	whole, err := os.ReadFile("testdata/v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for size := range len(whole) + 1 {
		s := open(t, folderWith(t, whole[:size]))
		if want := max(0, bytes.Count(whole[:size], []byte("\n"))-1); len(s.records) != want {
			t.Fatalf("cut at %d: %d records, want %d", size, len(s.records), want)
		}
	}
}

func TestTwoWritersCountATrialOnce(t *testing.T) {
	dir := t.TempDir()
	a, b := open(t, dir), open(t, dir)
	add(t, a, &Record{ID: ID{1}})
	add(t, b, &Record{ID: ID{1}})
	for id := range byte(3) {
		add(t, b, &Record{ID: ID{2 + id}})
		if err := a.Refresh(); err != nil || len(a.records) != 2+int(id) {
			t.Fatalf("%d records after %d of the other writer's, error %v", len(a.records), id+1, err)
		}
	}
	if got := open(t, dir); len(got.records) != 4 || got.Get(ID{1}).Origin.CPU == "" {
		t.Errorf("reopened: %v", got.records)
	}
}

func TestNothingFollowsAFailedWrite(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	add(t, s, &Record{ID: ID{1}})
	s.file.Close()
	if s.Add(&Record{ID: ID{2}}) == nil || s.Add(&Record{ID: ID{3}}) == nil || s.Get(ID{2}) != nil {
		t.Error("a record that was not written counts as saved")
	}
	if open(t, dir).Get(ID{1}) == nil {
		t.Error("the earlier record was lost")
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	if _, err := Open(folderWith(t, []byte(`{"format":2}`+"\n"))); err == nil || !strings.Contains(err.Error(), "newer basin") {
		t.Errorf("got %v", err)
	}
}
