package finetune

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/spreadsheet"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train"
)

// A Predictor applies what a task saved.
type Predictor struct {
	// Model is the pretrained model that the adapters belong to. Change it if that has moved; it must have the same content.
	Model string
	// Batch is the number of rows that are scored at a time, and Threads limits the cores; 0 means all.
	Batch, Threads int
	// Format is that of the predictions. The default is CSV.
	Format datasets.OutputFormat
	// Notify and Progress are as in [Job].
	Notify   func(notice string)
	Progress func(file string, done, total int64)

	dir     string
	summary summary
	model   *language.Model
}

// Load reads a saved task's description, and checks its weights. The first prediction loads the model.
func Load(dir string) (*Predictor, error) {
	s, err := readSummary(dir)
	if err != nil {
		return nil, err
	}
	return &Predictor{Model: s.Model, Batch: 16, dir: dir, summary: s}, nil
}

func (p *Predictor) open(ctx context.Context) error {
	name, tuning := p.Model, p.summary.Tuning
	if tuning.AllWeights {
		name, tuning = p.dir, language.Tuning{} // frozen, under adapters that change nothing
	}
	pretrained, err := language.Open(ctx, name, tuning, p.Progress)
	if err != nil {
		return err
	} else if !p.summary.Tuning.AllWeights && pretrained.Checksum != p.summary.ModelChecksum {
		return fmt.Errorf("the files of %s are not those that the adapters in %s were trained on", name, p.dir)
	}
	model, err := pretrained.NewModel(0)
	if err == nil && !p.summary.Tuning.AllWeights {
		err = model.LoadAdapters(p.dir)
	}
	if err == nil {
		p.model = model
	}
	return err
}

// Predict writes a row for each of the file's. For a choice, that is the likeliest class and then the
// probability of each. Otherwise it is the likeliest completion, of at most twice the tokens of training's longest.
func (p *Predictor) Predict(ctx context.Context, w io.Writer, file datasets.File) error {
	notify := p.Notify
	if notify == nil {
		notify = func(string) {}
	}
	s, err := readSheet(file, p.summary.layout, notify)
	if err == nil && p.model == nil {
		err = p.open(ctx)
	}
	if err != nil {
		return err
	}
	e, err := newEncoder(p.model.Pretrained, p.summary)
	if err != nil {
		return err
	} else if len(s.Words) == 0 {
		prompts, err := e.prompts(ctx, s, notify)
		if err != nil {
			return err
		}
		return p.complete(ctx, w, prompts)
	}
	examples, err := e.examples(ctx, s, notify)
	if err != nil {
		return err
	}
	return p.choose(w, examples)
}

func (p *Predictor) choose(w io.Writer, examples []language.Example) error {
	if err := p.model.CheckMemory(loadOf(p.Batch, examples)); err != nil {
		return fmt.Errorf("the model %s: %w", p.model.Name, err)
	}
	model, sets, err := p.model.Answers(p.Batch, examples)
	if err != nil {
		return err
	}
	evaluator, err := train.NewEvaluator(model, p.Threads)
	if err != nil {
		return err
	}
	scores, err := evaluator.Predict(sets[0])
	if err != nil {
		return err
	}
	schema := datasets.Schema{Header: true, Target: datasets.Column{Name: p.summary.Target, Categories: classNames(p.summary.Words)}}
	return schema.NewPredictionWriter(w, p.Format).Write(scores)
}

func (p *Predictor) complete(ctx context.Context, w io.Writer, examples []Prompt) error {
	prompts := make([][]int, len(examples))
	for i, e := range examples {
		prompts[i] = e.Tokens
	}
	answers, err := p.model.Complete(ctx, prompts, 2*p.summary.LongestAnswer, p.Threads)
	if err != nil {
		return err
	}
	cells := []string{cmp.Or(p.summary.Target, "reply")}
	for i, answer := range answers {
		cells = append(cells, examples[i].Answer(answer))
	}
	if p.Format == datasets.JSONLines {
		out := json.NewEncoder(w)
		out.SetEscapeHTML(false)
		for i := 1; err == nil && i < len(cells); i++ {
			err = out.Encode(map[string]string{"prediction": cells[i]})
		}
		return err
	}
	for i := 0; err == nil && i < len(cells); i++ {
		if cells[i] == "" { // encoding/csv would leave an empty line, which readers skip
			_, err = io.WriteString(w, "\"\"\n")
		} else {
			err = csv.NewWriter(w).WriteAll([][]string{{spreadsheet.Text(cells[i])}})
		}
	}
	return err
}
