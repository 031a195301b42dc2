// Package report writes an analysis for people: a page, tables and figures.
package report

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/train/study/internal/analysis"
)

// Write puts report.html, the tables and the figures into dir. Each file is
// replaced whole, so a kill or a second writer cannot tear it.
func Write(dir string, s *analysis.Study) error {
	if err := os.MkdirAll(filepath.Join(dir, "figures"), 0o777); err != nil {
		return err
	}
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for name, render := range tables() {
		work.Go(func() error { return save(dir, name, render(s)) })
	}
	sections := make([]section, len(s.Problems))
	for i, p := range s.Problems {
		work.Go(func() (err error) {
			sections[i], err = newSection(dir, fmt.Sprintf("%d-%s", i+1, slug(p.Name)), p, s.Plan.Focus)
			return err
		})
	}
	if err := work.Wait(); err != nil {
		return err
	}
	whole := page{Study: s, Sections: sections, Overview: newOverview(s)}
	if f := profile(s); f != nil {
		saved, err := f.save(dir, f.name)
		if err != nil {
			return err
		}
		whole.Profile = []picture{saved}
	}
	if err := removeOldFigures(dir, whole); err != nil {
		return err
	}
	return savePage(dir, "study", whole)
}

func tables() map[string]func(*analysis.Study) []byte {
	return map[string]func(*analysis.Study) []byte{
		"trials.csv": trialsCSV, "summary.csv": summaryCSV, "timings.csv": timingsCSV, "tuning.csv": tuningCSV, "tests.csv": testsCSV,
		"curves.csv": curvesCSV, "spaces.csv": spacesCSV, "overview.csv": overviewCSV, "profile.csv": profileCSV,
		"summary.md": markdown, "summary.tex": latex,
	}
}

// Files returns the files of dir that a report would replace or remove, by their paths within it.
func Files(dir string) (found []string) {
	for _, name := range append([]string{"report.html"}, slices.Sorted(maps.Keys(tables()))...) {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			found = append(found, name)
		}
	}
	figures, _ := os.ReadDir(filepath.Join(dir, "figures")) // there may be none
	for _, entry := range figures {
		if figureFile.MatchString(entry.Name()) {
			found = append(found, filepath.Join("figures", entry.Name()))
		}
	}
	return found
}

func save(dir, name string, content []byte) error {
	return replace.File(filepath.Join(dir, name), content)
}

var (
	notInSlug  = regexp.MustCompile(`[^a-z0-9]+`)
	figureFile = regexp.MustCompile(`^(profile|\d+-[a-z0-9-]*-(results|steps|evaluations|seconds|loss|solved|tuning(-\d+)?))\.(svg|pdf)$`)
)

// slug makes part of a file name from a user's text.
func slug(name string) string {
	s := notInSlug.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(s[:min(len(s), 60)], "-")
}

// removeOldFigures deletes the figures of an earlier report that this one
// lacks, lest someone take them for current.
func removeOldFigures(dir string, p page) error {
	current := map[string]bool{"profile": p.Profile != nil}
	for _, s := range p.Sections {
		for _, f := range append(s.Figures, s.Tuning...) {
			current[f.File] = true
		}
	}
	entries, err := os.ReadDir(filepath.Join(dir, "figures"))
	for _, entry := range entries {
		if m := figureFile.FindStringSubmatch(entry.Name()); m != nil && !current[m[1]] {
			if err := os.RemoveAll(filepath.Join(dir, "figures", entry.Name())); err != nil {
				return err
			}
		}
	}
	return err
}
