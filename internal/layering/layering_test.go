// Package layering holds the module's imports to the order of packages in docs/architecture.md.
package layering

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/basinopt/basin/"

var root = os.DirFS("../..")

// eachImport visits every import of one of the module's packages by one of its files.
func eachImport(t *testing.T, visit func(file, imported string)) {
	t.Helper()
	imports := 0
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || file != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case path.Ext(file) != ".go":
			return nil
		}
		source, err := fs.ReadFile(root, file)
		if err != nil {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			full, _ := strconv.Unquote(spec.Path.Value)
			if imported, ours := strings.CutPrefix(full, module); ours {
				imports++
				visit(file, imported)
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("found %d imports: %v", imports, err)
	}
}

// layers has the row of each package that the table names, from 0 at the top.
type layers map[string]int

func readLayers(t *testing.T) layers {
	t.Helper()
	page, err := fs.ReadFile(root, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	found := layers{}
	for row, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(section, -1) {
		for _, name := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(cell, -1) {
			if _, err := fs.Stat(root, name[1]); err != nil {
				t.Errorf("the table names a package that is not there: %v", err)
			}
			found[name[1]] = row
		}
	}
	return found
}

// row returns that of a package, or else of the nearest folder around it that has one.
func (l layers) row(dir string) (int, bool) {
	for ; dir != "."; dir = path.Dir(dir) {
		if row, ok := l[dir]; ok {
			return row, true
		}
	}
	return 0, false
}

func TestNoPackageImportsOneAboveIt(t *testing.T) {
	table := readLayers(t)
	eachImport(t, func(file, imported string) {
		if strings.HasSuffix(file, "_test.go") || strings.HasPrefix(file, "examples/") {
			return
		}
		from, fromListed := table.row(path.Dir(file))
		to, toListed := table.row(imported)
		if !fromListed || !toListed {
			t.Errorf("%s imports %s, and the table has no row for one of them", file, imported)
		} else if to < from {
			t.Errorf("%s imports %s, which the table puts above it", file, imported)
		}
	})
}

func TestInternalImportsNothingOutsideIt(t *testing.T) {
	eachImport(t, func(file, imported string) {
		if strings.HasPrefix(file, "internal/") && !strings.HasPrefix(imported, "internal/") {
			t.Errorf("%s imports %s", file, imported)
		}
	})
}

// Importing purego makes a program dynamic, so only a package that a program opts into may lead to it.
func TestTheCoreStaysStatic(t *testing.T) {
	list := exec.Command("go", "list", "-deps", module+"solvers", module+"graph", module+"train/finetune")
	linked, err := list.Output()
	if err != nil {
		t.Skip("cannot run go list:", err)
	}
	if strings.Contains(string(linked), "ebitengine/purego") {
		t.Error("solvers, graph or train links purego")
	}
}
