package study

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/finetune"
)

// openLanguage reads the data of a problem that has a prompt, and finds its pretrained model.
func (s *Study) openLanguage(p Problem, log io.Writer) (*catalog.Problem, error) {
	d := p.Data
	if p.Prompt == "" || d.Path == "" || p.Model == "" {
		return nil, s.invalid(p.line, errors.New("fine-tuning needs a prompt, data and a pretrained model"))
	} else if d.Task+d.Decimal != "" || len(d.Ignore)+len(d.Keep)+len(d.Missing)+len(d.Categories) > 0 || d.AllRows || d.SplitCopies {
		return nil, s.invalid(p.line, errors.New("with a prompt every cell is text, so task, ignore, keep, categories, missing, decimal and all-rows do not apply"))
	}
	job, err := catalog.NewLanguageJob(finetune.Job{Model: p.Model, Data: d, Prompt: p.Prompt, Words: p.Words}, p.Spec)
	if err != nil {
		return nil, s.invalid(p.line, err)
	}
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
