package catalog

import (
	"fmt"
	"math"
	"strings"

	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train/finetune"
)

// languageEntry holds the settings of fine-tuning.
func languageEntry() Entry {
	projections := newSetting("adapt", "projections that get adapters", "query+value", "names joined by +, from query, key, value, output, gate, up and down",
		func(text string) (string, bool) { return text, text != "" })
	return Entry{"finetune", "a pretrained language model on the rows of a file", []Setting{
		integer("rank", 8, 0, 4096, "of the adapters; 0 tunes all weights"),
		number("alpha", 0, 1e-6, 1e6, "an adapter counts alpha/rank times (twice the rank)").optional(),
		projections.optional(),
		integer("adapt-blocks", 0, 1, 1<<10, "blocks that get adapters, from the top (all)").optional(),
		batchSetting(16),
		integer("max-length", 0, 1, 1<<24, "tokens in a row; a longer one is cut (1024, or 512 with a prompt, or the model's context)").optional(),
		choice("precision", "of the frozen weights", "float32", "bfloat16", "int8"),
		iterateSetting(),
	}}
}

// A LanguageJob is a job with its settings.
type LanguageJob struct {
	finetune.Job
	settings values
}

// NewLanguageJob applies settings, as in "rank=4,batch=8", to a job. It reads no file.
func NewLanguageJob(job finetune.Job, settings string) (*LanguageJob, error) {
	e := languageEntry()
	given, err := e.parse(settings)
	if err != nil {
		return nil, err
	}
	v := e.complete(given)
	job.MaxLength = v.int("max-length")
	job.Tuning = language.Tuning{AllWeights: v.int("rank") == 0, Rank: given.int("rank"), Alpha: v.float("alpha")}
	job.Tuning.Blocks = v.int("adapt-blocks")
	job.Tuning.BFloat16, job.Tuning.Int8 = v["precision"] == "bfloat16", v["precision"] == "int8"
	if v.has("adapt") {
		job.Tuning.Projections = strings.Split(v["adapt"], "+")
	}
	return &LanguageJob{job, v}, nil
}

// SetBatch replaces the setting batch.
func (j *LanguageJob) SetBatch(rows int) { j.settings["batch"] = fmt.Sprint(rows) }

// Problem takes what finetune.Open made of the job. Its Canonical depends on the model's content and the tokens, and on no path.
func (j *LanguageJob) Problem(opened *finetune.Problem) (*Problem, error) {
	// The identity has all the other settings.
	v := values{"batch": j.settings["batch"], "iterate": j.settings["iterate"], "of": opened.Identity}
	e := Entry{Name: "finetune", Settings: []Setting{iterateSetting()}}
	p, err := problemEntry{Entry: e, make: func(v values, _ *Model) (*Problem, error) { return j.problem(opened, v.int("batch")), nil }}.build(v, nil)
	if err == nil {
		p.Name = j.Model
	}
	return p, err
}

func (j *LanguageJob) problem(opened *finetune.Problem, batch int) *Problem {
	training, validation, test := opened.Sizes()
	p := &Problem{Steps: 1000, Metric: opened.Metric(), FixedTest: j.Data.Test != "", presets: languagePresets(opened)}
	if !p.FixedTest {
		p.Overlap = float64(test) / float64(training+validation)
	}
	// Validating then takes about a twelfth as long as training.
	p.ValidateEvery = 12 * ((validation + batch - 1) / batch)
	p.fits = func(s *Solver) error {
		if j.Reward != nil && !s.ZerothOrder() {
			return fmt.Errorf("%s follows gradients, and a reward has none, since it scores finished answers; use zovh, or another zeroth-order solver", s.entry.Name)
		}
		// One row, since a batch is split as far as it must be.
		if err := s.checkMemory(opened.Load(1), opened.Pretrained().CheckMemory); err != nil {
			return fmt.Errorf("%s with %s: %w", j.Model, s.entry.Name, err)
		}
		return nil
	}
	p.New = func(seed uint64) (*Instance, error) {
		task, err := opened.NewTask(batch, seed)
		if err != nil {
			return nil, err
		}
		return &Instance{Task: task.Task, Rows: training + validation + test, Features: opened.Load(batch).Length, Save: task.Save, measure: task.Scale}, nil
	}
	return p
}

// checkMemory checks the solver's load, and names a solver that would fit if backpropagation does not.
func (s *Solver) checkMemory(rows language.Load, check func(language.Load) error) error {
	load, lean := rows, rows
	load.Gradients, load.Copies, lean.Copies = !s.ZerothOrder(), s.copies(), 1
	err := check(load)
	if err != nil && load.Gradients && check(lean) == nil {
		return fmt.Errorf("%w. Or give --solver zovh, which needs no backward pass and would fit", err)
	}
	return err
}

// copies is the least number of copies of the weights that the solver keeps.
func (s *Solver) copies() int {
	if many, ok := map[string]int{"zodiag": 9, "hizoo": 5, "adam": 3, "adamw": 3, "auto": 2, "powerhp": 4}[s.entry.Name]; ok {
		return many
	}
	return 1
}

// languagePresets has each solver take steps that suit a pretrained model. docs/finetuning.md tells which were measured.
func languagePresets(opened *finetune.Problem) map[string]string {
	presets, rawRate := rates(0.03, 0.003, adapterRate(opened)), "2e-4"
	// Auto's rule takes adapters for a random start, and at that pace it undid what SmolLM2 knew of a choice.
	presets["auto"], presets["powerhp"] = "rate-scale=0.3", "rate-scale=0.3"
	if opened.Pretrained().Tuning.AllWeights {
		presets, rawRate = rates(3e-4, 3e-5, 2e-5), "5e-7"
		presets["auto"], presets["powerhp"] = "rate-scale=0.1", "rate-scale=0.1"
		presets["slgh"] += ",relative-radius=1e-3"
	}
	presets["adamw"] = strings.Replace(presets["adamw"], "decay=cosine", "decay=linear,clip=1", 1) // as in TRL
	// A step's probes share the blocks that have no adapters. Without curvature, a step must be shorter.
	probes, plain := opened.Probes(), "rate-scale=0.6"
	for name, settings := range map[string]string{
		"zovh":  fmt.Sprint("rate-scale=1,history=1,queries=", probes),
		"zoar":  fmt.Sprint(plain, ",history=1,queries=", probes),
		"zoo":   fmt.Sprint(plain, ",queries=", probes-1),
		"fzoo":  fmt.Sprint(plain, ",queries=", probes-1),
		"mezo":  fmt.Sprint(plain, ",queries=", probes/2),
		"hizoo": plain,
	} {
		presets[name] = settings + ",radius-scale=1,raw-rate=" + rawRate
	}
	presets["zodiag"] = "radius-scale=1"
	return presets
}

// adapterRate is AdamW's. It falls with the square root of the steps in an epoch, since few steps must each go further.
func adapterRate(opened *finetune.Problem) float64 {
	training, _, _ := opened.Sizes()
	return min(max(0.02/math.Sqrt(float64(training)/float64(opened.Batch())), 2e-4), 4e-3)
}
