package study

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/basinopt/basin/train/study/internal/plan"
	"github.com/basinopt/basin/train/study/internal/report"
	"github.com/basinopt/basin/train/study/internal/store"
)

// ErrOccupied is matched by the error for a folder whose results a study would replace. Options.Overwrite allows that.
var ErrOccupied = errors.New("choose another folder, or overwrite this one")

// A folder is where a study is about to run. Until claim, nothing in it has changed.
type folder struct {
	dir     string
	records *store.Store
	// supersedes is whether its report may have trials that the new plan lacks.
	supersedes bool
}

// openFolder fits the plan to what dir holds, and refuses a folder with files of a report that no plan accounts for.
func (p *prepared) openFolder(dir string, overwrite bool) (f folder, err error) {
	f.dir = dir
	if f.records, err = openRecords(dir); err != nil || dir == "" {
		return f, err
	}
	earlier, err := plan.Load(dir)
	if err == nil {
		p.adopt(earlier)
	}
	switch {
	case overwrite:
	case err == nil:
		f.supersedes = !p.Covers(earlier, f.records)
	case errors.Is(err, plan.ErrDamaged) && !f.records.Empty():
		f.supersedes = true
	case errors.Is(err, plan.ErrDamaged):
		return f, occupied(dir, []string{plan.File})
	case errors.Is(err, plan.ErrAbsent):
		return f, occupied(dir, report.Files(dir))
	default:
		return f, err
	}
	return f, nil
}

// occupied returns the error for the files that were found in dir, if any were.
func occupied(dir string, found []string) error {
	if found == nil {
		return nil
	}
	return fmt.Errorf("%s holds results that this study would replace (%s); %w", dir, strings.Join(found[:min(len(found), 4)], ", "), ErrOccupied)
}

// claim saves the plan, after setting aside a report that would be lost.
func (f folder) claim(p *plan.Plan, log io.Writer) error {
	if f.dir == "" {
		return nil
	}
	if files := report.Files(f.dir); f.supersedes && files != nil {
		kept, err := setAside(f.dir, files)
		if err != nil {
			return fmt.Errorf("keeping the earlier report: %w", err)
		}
		fmt.Fprintf(log, "The report in the folder has trials that this study lacks, so it was moved to %s.\n", printable(kept))
	}
	return p.Save(f.dir)
}

// setAside moves files into a folder named after the time of the plan. Shards that start together thus agree on it.
func setAside(dir string, files []string) (string, error) {
	info, err := os.Stat(filepath.Join(dir, plan.File))
	if err != nil {
		return "", err
	}
	kept := filepath.Join(dir, "earlier", info.ModTime().UTC().Format("20060102T150405.000"))
	for _, name := range files {
		to := filepath.Join(kept, name)
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return "", err
		}
		if err := os.Rename(filepath.Join(dir, name), to); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return kept, nil
}

func openRecords(dir string) (*store.Store, error) {
	if dir == "" {
		return store.Open("")
	}
	return store.Open(filepath.Join(dir, "results"))
}
