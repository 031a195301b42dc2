package study

import (
	"os"
	"path/filepath"
	"testing"
)

// FuzzParse checks that a study that is accepted is accepted again from its snapshot.
func FuzzParse(f *testing.F) {
	paths, _ := filepath.Glob("builtin/*.yaml")
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content)
	}
	f.Add([]byte("problems: [&p digits, {data: a.csv, ignore: [id]}]\nsolvers: [adam]\nseeds: 3\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := parseFile(content)
		if err != nil {
			return
		}
		snapshot, err := file.snapshot()
		if err == nil {
			_, err = parseFile(snapshot)
		}
		if err != nil {
			t.Fatalf("the snapshot %q: %v", snapshot, err)
		}
	})
}
