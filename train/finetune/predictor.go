package finetune

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train"
)

// A Predictor applies what a task saved, or any other model. It is for one goroutine at a time.
// The first call loads the model, and Model, Precision, Device and Threads have no effect after that.
type Predictor struct {
	// Model is the pretrained model that the adapters belong to. Change it if that has moved; it must have the same content.
	Model string
	// Precision is float32, bfloat16 or int8. The default is that of training, or else float32.
	Precision string
	// Device is the GPU to run on. The default is the CPU.
	Device *graph.Device
	// Batch is the number of rows that are taken at a time, and Threads limits the cores; 0 means all.
	Batch, Threads int
	// Prompt, if set, is the text of a file's row in place of training's, as in [Job].
	Prompt string
	// Format is that of the predictions. The default is CSV.
	Format datasets.OutputFormat

	// Limit is the most tokens in an answer. The default is that of a reward, or for a file twice the longest answer
	// of training. Otherwise it is the model's own with ModelSettings, or 256.
	Limit int
	// ModelSettings chooses tokens as the model's generation_config.json says, and not greedily.
	// It has no effect after training by a reward, which scored greedy answers.
	ModelSettings bool
	// Adjust, if set, changes how tokens are chosen.
	Adjust func(language.Sampling) language.Sampling
	// Seed fixes the samples, together with a row's number.
	Seed uint64

	// Notify and Progress are as in [Job].
	Notify   func(notice string)
	Progress func(file string, done, total int64)

	name      string
	summary   summary // zero unless a task saved the model
	model     *language.Model
	encoder   *encoder
	generator *language.Generator
}

// Load reads a saved task's description, and checks its weights. The first prediction loads the model.
func Load(dir string) (*Predictor, error) {
	s, err := readSummary(dir)
	if err != nil {
		return nil, err
	}
	return &Predictor{Model: s.Model, Batch: 16, name: dir, summary: s}, nil
}

// NewPredictor is [Load] for what a task saved. It also takes any model or adapter that language.Open does.
func NewPredictor(name string) (*Predictor, error) {
	if IsSaved(name) {
		return Load(name)
	} else if _, err := train.ReadCheckpoint(name); err == nil && !language.IsFolder(name) {
		return nil, fmt.Errorf("%s has no language model: its run is unfinished, or is of another kind of model", name)
	}
	return &Predictor{Batch: 16, name: name}, nil
}

func (p *Predictor) notify(notice string) {
	if p.Notify != nil {
		p.Notify(notice)
	}
}

func (p *Predictor) open(ctx context.Context) error {
	if p.model != nil {
		return nil
	}
	from, tuning := language.Location{Name: p.name, Base: p.Model, Checksum: p.summary.ModelChecksum, Device: p.Device, Progress: p.Progress, Notify: p.Notify}, p.summary.Tuning
	if tuning.AllWeights {
		from.Base, from.Plain, tuning = "", true, language.Tuning{} // frozen, under adapters that change nothing
	}
	switch p.Precision {
	case "":
	case "float32", "bfloat16", "int8":
		tuning.BFloat16, tuning.Int8 = p.Precision == "bfloat16", p.Precision == "int8"
	default:
		return fmt.Errorf("the precision must be float32, bfloat16 or int8, not %.60q", p.Precision)
	}
	pretrained, err := from.Open(ctx, tuning)
	if err != nil {
		return err
	}
	if p.summary.Kind == "" {
		p.encoder, err = plainEncoder(pretrained)
	} else {
		p.encoder, err = newEncoder(pretrained, p.summary)
	}
	if err != nil {
		return err
	}
	model, err := pretrained.NewModel(0)
	if err == nil {
		p.model, p.generator = model, model.NewGenerator(p.Threads)
	}
	return err
}

// Predict writes a row for each of the file's. For a choice, that is the likeliest class and then the
// probability of each. Otherwise it is the answer that the model writes, which by default is the greedy one.
func (p *Predictor) Predict(ctx context.Context, w io.Writer, file datasets.File) error {
	l := p.summary.layout
	l.Prompt = cmp.Or(p.Prompt, l.Prompt)
	s, err := readSheet(file, l, p.notify)
	if err == nil {
		err = p.open(ctx)
	}
	if err != nil {
		return err
	} else if len(s.Words) == 0 {
		return p.answerRows(ctx, w, s)
	}
	examples, err := p.encoder.examples(ctx, s, p.notify)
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
