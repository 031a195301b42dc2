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
	"time"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/language"
)

// A Job says what to fine-tune, and on what.
type Job struct {
	// Model is a folder or a name on the hub, as language.Open takes them. With an adapter, training starts from that.
	Model  string
	Tuning language.Tuning
	// Device is the GPU on which the tasks are trained and scored. The default is the CPU.
	Device *graph.Device

	// Data is CSV, TSV, JSON, Parquet or plain text. Of its fields, Path, Test, Target, Encoding, Separator and Header count.
	// With a Prompt, the default Target is the last column.
	Data datasets.File
	// Prompt is the text of a row. In it and in a word, {column} stands for that cell, and {{ and }} for braces.
	// Without it the columns must be those of TRL (messages, or prompt and completion, or text) or of Alpaca.
	Prompt string
	// Words makes the task a choice of what follows the prompt. Without them, the target is the text that follows it.
	Words []Word
	// Rendered says that the cells are laid out for the model already, so the special tokens that they spell count as such.
	Rendered bool
	// Reward, if set, trains on a score of what the model itself answers. Threads limits the cores for that; 0 means all.
	Reward  *Reward
	Threads int
	// MaxLength is the most tokens in a row; a longer one is cut. The default is 512 with a Prompt and otherwise 1,024,
	// or the model's context if that is less.
	MaxLength int
	// Earlier has texts that hold the Identity of runs which may be carried on. If this job is one of them, the problem
	// is made as it was then, whatever an upgrade has changed.
	Earlier []string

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
	summary    summary

	rows, test           []language.Example
	prompts, testPrompts []Prompt // in their place, where a reward scores written answers
	shares               [2]int   // one row in so many is set aside to validate on, and to test on
	meanOverRows         bool     // the loss weighs all rows alike, and not by their tokens

	reward  *Reward
	targets []string // of the prompts and then the testPrompts, for a built-in reward
	threads int
	notify  func(string)
}

const (
	maxWords = 1000
	// No more rows than these are set aside: scoring them costs as much as training.
	mostValidation, mostTest = 500, 1000
	mostWritten              = 200 // to validate on, where each answer is generated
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
	mistake := job.arrange(sheets)
	if mistake != nil && len(job.Earlier) == 0 {
		return nil, mistake
	}
	pretrained, err := job.openModel(ctx)
	if err != nil {
		return nil, err
	}
	var notices []string
	p := job.newProblem(pretrained, sheets[0].layout)
	if mistake == nil {
		mistake = p.encode(ctx, sheets, func(notice string) { notices = append(notices, notice) })
	}
	if mistake != nil || !job.begun(p) {
		if earlier := job.asBegun(ctx, pretrained, sheets); earlier != nil {
			return earlier, nil
		} else if mistake != nil {
			return nil, mistake
		}
	}
	if pretrained.Unfetched != nil {
		job.Notify(fmt.Sprintf("The hub could not be asked for %s, so any settings there are not applied.", strings.Join(pretrained.Unfetched, ", ")))
	}
	for _, notice := range append(notices, p.preview(sheets[0])) {
		job.Notify(notice)
	}
	return p, nil
}

func (job *Job) newProblem(pretrained *language.Pretrained, l layout) *Problem {
	p, length := &Problem{pretrained: pretrained, shares: [2]int{10, 20}}, 1024
	p.reward, p.threads, p.notify = job.Reward, job.Threads, job.Notify
	if len(l.Words) > 0 || job.Reward != nil { // a row then tells only one thing, where a text tells one for each token
		p.shares = [2]int{5, 5}
	}
	if l.Kind == prompted {
		length = 512
	}
	p.summary = summary{layout: l, MaxLength: cmp.Or(job.MaxLength, min(length, pretrained.Context())), Spaced: job.Reward.writes() && l.Kind == prompted}
	return p
}

// encode makes the tokens of the training file and any test file, and completes the summary and the Identity.
func (p *Problem) encode(ctx context.Context, sheets []*sheet, notify func(string)) error {
	e, err := newEncoder(p.pretrained, p.summary)
	if err != nil {
		return err
	} else if e.MaxLength < 1 || e.MaxLength > e.Context() {
		return fmt.Errorf("the most tokens in a row must be from 1 to the model's %d, not %d", e.Context(), e.MaxLength)
	}
	// A chat template may write the date, and a run must have the same tokens on any day.
	e.now = time.Date(2024, time.July, 26, 12, 0, 0, 0, time.UTC)
	var rows [2][]language.Example
	var prompts [2][]Prompt
	for i, s := range sheets {
		if p.reward.writes() {
			prompts[i], err = e.prompts(ctx, s, notify)
		} else {
			rows[i], err = e.examples(ctx, s, notify)
		}
		if err != nil {
			return err
		}
	}
	p.summary, p.rows, p.test, p.prompts, p.testPrompts = *e.summary, rows[0], rows[1], prompts[0], prompts[1]
	p.summary.Model, p.summary.ModelChecksum, p.summary.Tuning = e.Name, e.Pretrained.Checksum, e.Pretrained.Tuning
	for i := 0; len(e.Words) == 0 && i < len(p.rows); i++ {
		for j, ids := range stretches(p.rows[i]) {
			if j%2 == 0 {
				p.summary.LongestAnswer = max(p.summary.LongestAnswer, len(ids))
			}
		}
	}
	if p.Identity, err = p.identity(); err == nil && p.reward != nil {
		err = p.noteReward(sheets, notify)
	}
	return cmp.Or(err, checkWords(e.Words, p.rows))
}

func (p *Problem) identity() (string, error) {
	sum := sha256.New()
	sum.Write([]byte(p.pretrained.AdapterChecksum))
	for _, e := range slices.Concat(p.rows, []language.Example{{}}, p.test) {
		if fmt.Fprintln(sum, e.Prompt, e.Answers, e.Right); e.Given != nil {
			fmt.Fprintln(sum, e.Given)
		}
	}
	for _, set := range [][]Prompt{p.prompts, p.testPrompts} {
		for i, prompt := range set {
			fmt.Fprintln(sum, i, prompt.Tokens, string(prompt.Row))
		}
	}
	if len(p.summary.Words) == 0 && !p.meanOverRows {
		fmt.Fprintln(sum, "by token", p.shares)
	}
	tuning, err := json.Marshal(p.summary.Tuning)
	return fmt.Sprintf("model=%.16s,tokens=%.8x,tuning=%s", p.summary.ModelChecksum, sum.Sum(nil), tuning), err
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
	if job.Data.Path == "" {
		return nil, errors.New("the job needs a file in Data.Path")
	} else if err := job.Reward.Check(job.Words); err != nil {
		return nil, err
	}
	file := job.Data
	for _, file.Path = range slices.DeleteFunc([]string{job.Data.Path, job.Data.Test}, func(path string) bool { return path == "" }) {
		s, err := openSheet(file, job.Prompt == "", job.Notify)
		if err != nil {
			return nil, err
		}
		sheets = append(sheets, s)
	}
	return sheets, nil
}

// arrange lays out the training file, and any test file like it.
func (job *Job) arrange(sheets []*sheet) error {
	l := layout{Prompt: job.Prompt, Words: job.Words, Target: job.Data.Target, Rendered: job.Rendered}
	for _, s := range sheets {
		if err := s.arrange(l, job.Reward.kind() != ownReward, job.Notify); err != nil {
			return err
		} else if err := s.withholdTargets(job.Reward); err != nil {
			return err
		}
		l = s.layout
	}
	if n := len(sheets[0].records); n < 3 {
		return fmt.Errorf("%s has %d rows, too few to set some aside for validation", job.Data.Path, n)
	}
	for class, w := range job.Words {
		if !slices.ContainsFunc(sheets[0].records, func(r record) bool { return r.right == class }) {
			job.Notify(fmt.Sprintf("%s: no row has the class %q.", job.Data.Path, w.Class))
		}
	}
	return nil
}

// Sizes returns how many rows there are to train, validate and test on.
func (p *Problem) Sizes() (training, validation, test int) {
	rows := len(p.rows) + len(p.prompts)
	if validation = min(max(1, rows/p.shares[0]), mostValidation); p.reward.writes() {
		validation = min(validation, mostWritten)
	}
	if test = len(p.test) + len(p.testPrompts); test > 0 {
		return rows - validation, validation, test
	}
	test = min(max(1, rows/p.shares[1]), mostTest)
	return rows - validation - test, validation, test
}

// Pretrained returns the model that is fine-tuned.
func (p *Problem) Pretrained() *language.Pretrained { return p.pretrained }

// Load returns what the largest batch asks of the memory, for language.Pretrained's CheckMemory.
func (p *Problem) Load(batch int) language.Load {
	l := loadOf(batch, p.rows, p.test)
	for _, prompt := range slices.Concat(p.prompts, p.testPrompts) {
		l.Batch, l.Length = 1, max(l.Length, len(prompt.Tokens)) // a generator takes as many rows as fit
	}
	return l
}

func loadOf(batch int, sets ...[]language.Example) (l language.Load) {
	for _, set := range sets {
		l.Batch = max(l.Batch, min(batch, len(set)))
		for _, e := range set {
			l.Length, l.Logits = max(l.Length, e.Length()), max(l.Logits, e.Scored()-1)
		}
	}
	return l
}
