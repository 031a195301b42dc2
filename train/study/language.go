package study

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/finetune"
	"github.com/basinopt/basin/train/study/internal/plan"
)

// isLanguage reports whether a problem is that of fine-tuning.
func (p Problem) isLanguage() bool {
	if p.Prompt != "" || p.Words != nil || p.Rendered {
		return true
	}
	_, err := os.Stat(p.Model)
	return p.Data.Path != "" && !inCatalog(p.Model) && (err == nil || strings.Contains(p.Model, "/"))
}

func inCatalog(model string) bool {
	name, _, _ := strings.Cut(model, ":")
	return slices.ContainsFunc(catalog.Models(), func(e catalog.Entry) bool { return e.Name == name })
}

// openLanguage reads the data of such a problem, and finds its pretrained model. The study in dir may have begun on it.
func (s *Study) openLanguage(p Problem, dir string, log io.Writer) (*catalog.Problem, error) {
	d := p.Data
	if d.Path == "" || p.Model == "" {
		return nil, s.invalid(p.line, errors.New("fine-tuning needs data and a pretrained model"))
	} else if d.Task+d.Decimal != "" || len(d.Ignore)+len(d.Keep)+len(d.Missing)+len(d.Categories) > 0 || d.AllRows || d.SplitCopies {
		return nil, s.invalid(p.line, errors.New("in fine-tuning every cell is text, so task, ignore, keep, categories, missing, decimal and all-rows do not apply"))
	}
	job, err := catalog.NewLanguageJob(finetune.Job{Model: p.Model, Data: d, Prompt: p.Prompt, Words: p.Words, Rendered: p.Rendered}, p.Spec)
	if err != nil {
		return nil, s.invalid(p.line, err)
	}
	if earlier, err := plan.Load(dir); err == nil && dir != "" {
		job.Earlier = slices.AppendSeq(earlier.OtherKeys, maps.Keys(earlier.Keys()))
	}
	job.Device = s.device
	job.Notify = func(notice string) { fmt.Fprintln(log, printable(notice)) }
	job.Progress = func(file string, done, total int64) {
		if done == total {
			job.Notify("Downloaded " + file + ".")
		}
	}
	opened, err := finetune.Open(context.Background(), job.Job)
	if err != nil {
		return nil, s.locate(p.line, err)
	}
	return job.Problem(opened)
}
