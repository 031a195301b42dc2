package study

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/basinopt/basin/train/study/internal/decode"
)

//go:embed builtin/*.yaml
var builtIn embed.FS

// landscapeName is the one built-in study that is a picture and not a file.
const landscapeName = "powerhp-picture"

// BuiltIn returns the names of the studies that Load knows.
func BuiltIn() []string {
	names := []string{landscapeName}
	files, _ := builtIn.ReadDir("builtin") // it is compiled in
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	slices.Sort(names)
	return names
}

// Load reads a study file or, if there is no such file, the built-in study of that name.
func Load(name string) (*Study, error) {
	f, err := load(name)
	if err != nil {
		return nil, err
	}
	return f.Study, nil
}

func load(name string) (*studyFile, error) {
	if name == landscapeName {
		return &studyFile{Study: &Study{landscape: true}}, nil
	}
	content, err := readStudy(name)
	if err != nil {
		return nil, invalidError{err}
	}
	f, err := parseFile(content)
	if err != nil {
		return nil, invalidError{fmt.Errorf("%s: %w", name, err)}
	}
	f.file, f.dataFolder = name, within(filepath.Dir(name), f.dataFolder)
	for i := range f.Problems {
		f.Problems[i].resolvePaths(f.dataFolder)
	}
	return f, nil
}

// resolvePaths makes the problem's relative paths start in a folder. Its name keeps them as they were written.
func (p *Problem) resolvePaths(folder string) {
	if p.Data.Path == "" {
		return
	}
	p.Name, p.Data.Path = p.name(), within(folder, p.Data.Path)
	if p.Data.Test != "" {
		p.Data.Test = within(folder, p.Data.Test)
	}
	// A pretrained model is a folder, or else a name on the hub.
	if _, err := os.Stat(within(folder, p.Model)); err == nil && p.Model != "" && (p.Prompt != "" || !inCatalog(p.Model)) {
		p.Model = within(folder, p.Model)
	}
	// A target is a column, or else a second file.
	if info, err := os.Stat(within(folder, p.Data.Target)); err == nil && !info.IsDir() && strings.ContainsAny(p.Data.Target, ".-") {
		p.Data.Target = within(folder, p.Data.Target)
	}
}

func readStudy(name string) ([]byte, error) {
	// A folder does not hide a built-in study: its results may well have been put in one of its name.
	if info, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		content, err := builtIn.ReadFile("builtin/" + name + ".yaml")
		if err != nil {
			return nil, fmt.Errorf("%s is neither a study file nor a built-in study; those are %s", name, strings.Join(BuiltIn(), ", "))
		}
		return content, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, decode.MaxBytes+1))
}

func within(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}
