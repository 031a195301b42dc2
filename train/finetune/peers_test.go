package finetune

import (
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// hubModels are real models, which the tests may download.
func hubModels() []string { return strings.Fields(os.Getenv("BASIN_TEST_MODELS")) }

func TestDistilGPT2(t *testing.T) {
	const name = "distilbert/distilgpt2"
	if !slices.Contains(hubModels(), name) {
		t.Skip("needs " + name + " in BASIN_TEST_MODELS")
	}
	job := reviews(t, name)
	job.Prompt = "{text} . It was"
	task := newTask(t, job)
	ids, err := task.model.Encode(language.Part{Text: "the film was good . It was"})
	check(t, err)
	// The logits of " bad" and " good", from transformers.
	last := logitsOf(t, task, ids)[(len(ids)-1)*50257:]
	if got := []float64{last[2089], last[922]}; floats.Distance(got, []float64{-60.18106, -58.45293}, math.Inf(1)) > 1e-3 {
		t.Errorf("the tokens %v give the logits %v", ids, got)
	}
	solver := &solvers.ZoVH{Loss: task.Model.Loss, Steps: 8}
	solver.Rate, solver.Radius = task.Schedules()
	dir, result := fit(t, task, solver, solver.Steps)
	if result.Best.Step == 0 {
		t.Errorf("the loss did not fall: %+v", result.History)
	}
	if rows := predict(t, dir, "", write(t, "new.csv", "text\nthe film was good\n")); rows[0][0] != "yes" {
		t.Error(rows)
	}
}

func logitsOf(t *testing.T, task *Task, ids []int) []float64 {
	model, err := task.model.NextTokens(1, len(ids))
	check(t, err)
	evaluator, err := train.NewEvaluator(model, 0)
	check(t, err)
	logits, err := evaluator.Predict(datasets.Fields{"tokens": datasets.Sequences[int]{ids}})
	check(t, err)
	return logits
}

// A reading is what basin or Python makes of a saved folder.
type reading struct {
	IDs    [][]int   // of every text
	Logits []float64 // of the first, before tuning
	Before []float64 // the probability of the second word after each of the first few texts
	After  []float64
	Greedy []int // how the export continues the first
}

const scoredTexts = 4

func peerTexts(t *testing.T) []string {
	texts := []string{
		"the film was good", "the plot was dull , and the ending", "café 日本 🙂", "the   film",
		"  We'VE they'll it's\t12345 times, ½ ٣ x²!!\r\n\n ", "cafe\u0301 naïve Ångström ﬁ", "日本語のテキスト 中文 한국어",
		"👩‍👩‍👧 🙂🙂 \u00ad\u00a0\u2003\u0085\x7f\x1c ▁", "a <|endoftext|> b<|im_end|>", strings.Repeat(" ", 70) + "x",
	}
	if data := os.Getenv("BASIN_TEST_DATA"); data != "" {
		for _, name := range []string{"train.csv", "dev.csv"} {
			file, err := datasets.File{Path: filepath.Join(data, "sst2", name)}.ReadText()
			check(t, err)
			for _, row := range file.Rows {
				texts = append(texts, row[0])
			}
		}
	}
	return texts
}

func TestPythonAgrees(t *testing.T) {
	python := os.Getenv("BASIN_PEFT_PYTHON")
	if python == "" {
		t.Skip("needs BASIN_PEFT_PYTHON to name a Python with transformers and peft")
	}
	var jobs []Job
	for _, model := range append([]string{tinyModels + "gpt2", tinyModels + "llama3", tinyModels + "gpt2", tinyModels + "llama", tinyModels + "opt-post-norm", tinyModels + "qwen3"}, hubModels()...) {
		jobs = append(jobs, reviews(t, model))
	}
	jobs[0].Tuning = language.Tuning{Rank: 3, Alpha: 5, Projections: []string{"value", "key", "output", "down"}, Blocks: 1}
	jobs[4].Tuning.Blocks = 1
	jobs[2].Tuning.AllWeights, jobs[3].Tuning.AllWeights = true, true

	texts, ours, dirs := peerTexts(t), make([]reading, len(jobs)), make([]string, len(jobs))
	for i, job := range jobs {
		ours[i], dirs[i] = read(t, job, texts)
	}
	input, err := json.Marshal(map[string]any{"folders": dirs, "texts": texts, "scored": scoredTexts})
	check(t, err)
	command := exec.CommandContext(t.Context(), python, "testdata/peer.py")
	command.Stdin, command.Stderr = strings.NewReader(string(input)), os.Stderr
	output, err := command.Output()
	check(t, err)
	var theirs []reading
	check(t, json.Unmarshal(output, &theirs))
	for i, job := range jobs {
		gap := func(a, b []float64) float64 { return floats.Distance(a, b, math.Inf(1)) }
		a, b := ours[i], theirs[i]
		same, logits, tuned, moved := slices.EqualFunc(a.IDs, b.IDs, slices.Equal), gap(a.Logits, b.Logits), gap(a.After, b.After), gap(b.Before, b.After)
		t.Logf("%s: the ids of %d texts are equal: %t; logits within %.2g; tuning moves probabilities by %.2g, and they agree within %.2g",
			job.Model, len(texts), same, logits, moved, tuned)
		if !slices.Equal(a.Greedy, b.Greedy) {
			t.Errorf("%s: the export continues with %v, and in transformers with %v", job.Model, a.Greedy, b.Greedy)
		}
		if !same || !(logits < 1e-3) || !(tuned < 1e-4) || !(moved > 1e-3) {
			t.Fail()
		}
	}
}

func read(t *testing.T, job Job, texts []string) (r reading, dir string) {
	task := newTask(t, job)
	for _, text := range texts {
		ids, err := task.model.Encode(language.Part{Text: text})
		check(t, err)
		r.IDs = append(r.IDs, ids)
	}
	r.Logits, task.KeepLast = logitsOf(t, task, r.IDs[0]), true
	dir, _ = fit(t, task, &solvers.AdamW{Rate: solvers.Constant(0.003)}, 2)
	for _, row := range predict(t, dir, "", write(t, "new.tsv", "text\n\""+strings.Join(texts[:scoredTexts], "\"\n\"")+"\"\n")) {
		r.After = append(r.After, number(t, row[2]))
	}
	merged := filepath.Join(dir, "merged")
	check(t, Export(t.Context(), dir, merged))
	pretrained, err := language.Open(t.Context(), merged, language.Tuning{}, nil)
	check(t, err)
	model, err := pretrained.NewModel(0)
	check(t, err)
	answers, err := model.NewGenerator(0).Generate(t.Context(), r.IDs[:1], language.Decoding{Limit: 8})
	check(t, err)
	r.Greedy = answers[0].Tokens
	return r, dir
}
