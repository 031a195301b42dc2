// Package finetune adapts a pretrained language model to a file of text, with any solver.
//
// [Open] reads the data and finds the model. [Problem.NewTask] makes what train.Run takes, [Task.Save] keeps the
// result, and [Load] predicts with it.
package finetune

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
)

// A Job says what to fine-tune, and on what.
type Job struct {
	// Model is a folder or a name on the hub, as language.Open takes them. With an adapter, training starts from that.
	Model  string
	Tuning language.Tuning

	// Data is CSV, TSV or JSON Lines. Of its fields, Path, Test, Target, Encoding, Separator and Header count.
	// The default Target is the last column.
	Data datasets.File
	// Prompt is the text of a row. In it and in a word, {column} stands for that cell, and {{ and }} for braces.
	Prompt string
	// Words makes the task a choice of what follows the prompt. Without them, the target is the text that follows it.
	Words []Word
	// MaxLength is the most tokens in a row; a longer one is cut from the left. The default is 512, or the model's context.
	MaxLength int

	// Notify, if set, is told what a user should know, such as how many rows were cut.
	Notify func(notice string)
	// Progress, if set, is told how far each download is.
	Progress func(file string, done, total int64)
}

// A Word stands for a class of the target. It may be any number of tokens.
type Word struct {
	Class string `json:"class"`
	Text  string `json:"text"`
}

// A Problem is a job with its data encoded and its model found. It is safe for concurrent use.
type Problem struct {
	// Identity is equal for problems whose model, tuning and tokens are, wherever their files lie.
	Identity string

	pretrained *language.Pretrained
	rows, test []language.Example
	summary    summary
}

const (
	defaultMaxLength = 512
	maxWords         = 1000
	// A fifth of the rows is set aside for each purpose, but no more than this: scoring them costs as much as training.
	mostValidation, mostTest = 500, 1000
)

// Open checks the data first, so that a mistake in it costs no download.
func Open(ctx context.Context, job Job) (*Problem, error) {
	if job.Notify == nil {
		job.Notify = func(string) {}
	}
	sheets, err := job.read()
	if err != nil {
		return nil, err
	}
	p := new(Problem)
	if p.pretrained, err = job.openModel(ctx); err != nil {
		return nil, err
	}
	e := encoder{Pretrained: p.pretrained, maxLength: cmp.Or(job.MaxLength, min(defaultMaxLength, p.pretrained.Context()))}
	if e.maxLength < 1 || e.maxLength > e.Context() {
		return nil, fmt.Errorf("the most tokens in a row must be from 1 to the model's %d, not %d", e.Context(), e.maxLength)
	}
	if p.rows, err = e.examples(ctx, sheets[0], job.Notify); err == nil && len(sheets) > 1 {
		p.test, err = e.examples(ctx, sheets[1], job.Notify)
	}
	if err = cmp.Or(err, checkWords(job.Words, p.rows)); err != nil {
		return nil, err
	}
	p.summary = summary{
		Model: e.Name, ModelChecksum: e.Checksum, Tuning: e.Tuning,
		Prompt: job.Prompt, Words: job.Words, Target: sheets[0].Columns[sheets[0].target], MaxLength: e.maxLength,
	}
	for i := 0; len(job.Words) == 0 && i < len(p.rows); i++ {
		p.summary.LongestAnswer = max(p.summary.LongestAnswer, len(p.rows[i].Answers[0]))
	}
	sum := sha256.New()
	for _, e := range slices.Concat(p.rows, []language.Example{{}}, p.test) {
		fmt.Fprintln(sum, e.Prompt, e.Answers, e.Right)
	}
	sum.Write([]byte(p.pretrained.AdapterChecksum))
	tuning, err := json.Marshal(e.Tuning)
	p.Identity = fmt.Sprintf("model=%.16s,tokens=%.8x,tuning=%s", e.Checksum, sum.Sum(nil), tuning)
	return p, err
}

// read returns the training file, and then any test file.
func (job *Job) read() (sheets []*sheet, err error) {
	for i, w := range job.Words {
		switch {
		case len(job.Words) < 2 || len(job.Words) > maxWords:
			return nil, fmt.Errorf("a choice needs from 2 to %d words, not %d", maxWords, len(job.Words))
		case w.Class == "" || strings.TrimSpace(w.Text) == "":
			return nil, fmt.Errorf("each word needs a class and a text, and there is %q=%q", w.Class, w.Text)
		case slices.Contains(classNames(job.Words[:i]), w.Class):
			return nil, fmt.Errorf("the class %q has two words", w.Class)
		}
	}
	file, target := job.Data, cmp.Or(job.Data.Target, "-1")
	for _, file.Path = range slices.DeleteFunc([]string{job.Data.Path, job.Data.Test}, func(path string) bool { return path == "" }) {
		s, err := readSheet(file, job.Prompt, job.Words, job.Notify)
		if err == nil {
			err = s.readTargets(target, job.Words)
		}
		if err != nil {
			return nil, err
		}
		sheets, target = append(sheets, s), s.Columns[s.target]
	}
	if job.Data.Path == "" {
		return nil, errors.New("the job needs a file in Data.Path")
	} else if len(sheets[0].Rows) < 3 {
		return nil, fmt.Errorf("%s has %d rows, too few to set some aside for validation", job.Data.Path, len(sheets[0].Rows))
	}
	for class, w := range job.Words {
		if !slices.Contains(sheets[0].right, class) {
			job.Notify(fmt.Sprintf("%s: no row has the class %q.", job.Data.Path, w.Class))
		}
	}
	return sheets, nil
}

// Sizes returns how many rows there are to train, validate and test on.
func (p *Problem) Sizes() (training, validation, test int) {
	fifth := max(1, len(p.rows)/5)
	if validation = min(fifth, mostValidation); p.test != nil {
		return len(p.rows) - validation, validation, len(p.test)
	}
	test = min(fifth, mostTest)
	return len(p.rows) - validation - test, validation, test
}

// Pretrained returns the model that is fine-tuned.
func (p *Problem) Pretrained() *language.Pretrained { return p.pretrained }

// Load returns what the largest batch asks of the memory, for language.Pretrained's CheckMemory.
func (p *Problem) Load(batch int) language.Load { return loadOf(batch, p.rows, p.test) }

func loadOf(batch int, sets ...[]language.Example) (l language.Load) {
	for _, set := range sets {
		l.Batch = max(l.Batch, min(batch, len(set)))
		for _, e := range set {
			l.Length, l.Logits = max(l.Length, e.Length()), max(l.Logits, e.Scored()-1)
		}
	}
	return l
}
