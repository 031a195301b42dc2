package language

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// expected is what transformers and peft make of a tiny random model, from scripts/language_reference.py.
type expected struct {
	Tokens               [][]int
	Logits, Adapted      []float64 // of every eleventh token
	Prompts, Completions [][]int

	folder string
	tuning Tuning // of the adapter that peft saved
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachModel(t *testing.T, test func(*testing.T, expected)) {
	for name, projections := range map[string][]string{
		"gpt2": {"output", "up"}, "llama": nil, "llama3": {"key", "gate", "down"},
		"opt": nil, "opt-post-norm": {"output", "up", "down"}, "qwen2": {"key", "output", "up"}, "qwen3": {"query", "key"},
	} {
		t.Run(name, func(t *testing.T) {
			e := expected{folder: filepath.Join("testdata", name), tuning: Tuning{Rank: 2, Alpha: 3, Projections: projections}}
			content, err := os.ReadFile(filepath.Join(e.folder, "expected.json"))
			check(t, err)
			check(t, json.Unmarshal(content, &e))
			test(t, e)
		})
	}
}

func load(t *testing.T, folder string, tuning Tuning) *Model {
	t.Helper()
	p, err := Open(t.Context(), folder, tuning, nil)
	check(t, err)
	m, err := p.NewModel(1)
	check(t, err)
	return m
}

// logits returns a row for each token of the texts.
func logits(t *testing.T, m *Model, texts ...[]int) [][]float64 {
	t.Helper()
	model, err := m.NextTokens(len(texts), len(texts[0]))
	check(t, err)
	evaluator, err := train.NewEvaluator(model, 1)
	check(t, err)
	all, err := evaluator.Predict(datasets.Fields{"tokens": datasets.Sequences[int](texts)})
	check(t, err)
	return slices.Collect(slices.Chunk(all, m.vocabulary))
}

func wantLogits(t *testing.T, m *Model, texts [][]int, want []float64, tolerance float64) {
	t.Helper()
	var got []float64
	for _, row := range logits(t, m, texts...) {
		for part := range slices.Chunk(row, 11) {
			got = append(got, part[0])
		}
	}
	if !floats.EqualApprox(got, want, tolerance) {
		t.Errorf("the logits are %.5f…, and should be %.5f…", got[:4], want[:4])
	}
}

func TestLogitsEqualThoseOfTransformersAndPEFT(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		wantLogits(t, load(t, e.folder, Tuning{AllWeights: true}), e.Tokens, e.Logits, 1e-4)
		wantLogits(t, load(t, e.folder, Tuning{BFloat16: true}), e.Tokens, e.Logits, 0.2)
		wantLogits(t, load(t, e.folder, Tuning{Int8: true}), e.Tokens, e.Logits, 0.3)
		m := load(t, e.folder, e.tuning)
		wantLogits(t, m, e.Tokens, e.Logits, 1e-4)
		check(t, m.LoadAdapters(filepath.Join(e.folder, "adapter")))
		wantLogits(t, m, e.Tokens, e.Adapted, 1e-4)
	})
}

func TestCompletionsEqualThoseOfTransformers(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		m := load(t, e.folder, Tuning{})
		got, err := m.NewGenerator(1).Generate(t.Context(), e.Prompts, Decoding{Limit: 8})
		if err != nil || !slices.EqualFunc(got, e.Completions, func(c Completion, want []int) bool { return slices.Equal(c.Tokens, want) }) {
			t.Errorf("got %v, %v; want %v", got, err, e.Completions)
		}
		got, err = m.NewGenerator(1).Generate(t.Context(), [][]int{slices.Repeat([]int{5}, m.context-1), {7}}, Decoding{Limit: 4})
		if err != nil || len(got[0].Tokens) != 2 || len(got[1].Tokens) != 4 {
			t.Errorf("at the end of the context: %v, %v", got, err)
		}
	})
}

// plainLoss gives each answer a pass of its own, over the whole vocabulary.
func plainLoss(t *testing.T, m *Model, e Example) float64 {
	scores, trained := make([]float64, len(e.Answers)), 0.0
	for i, answer := range e.Answers {
		rows := logits(t, m, slices.Concat(e.Prompt, answer))
		for j, token := range answer {
			row := rows[len(e.Prompt)-1+j]
			if e.Given == nil || !e.Given[j] {
				scores[i], trained = scores[i]+row[token]-floats.LogSumExp(row), trained+1
			}
		}
	}
	if len(scores) == 1 {
		return -scores[0] / trained
	}
	return floats.LogSumExp(scores) - scores[e.Right]
}

func exampleSets() map[string][]Example {
	long := []int{9, 8, 7, 6, 5, 4, 3, 30, 31}
	example := func(prompt []int, right int, answers ...[]int) Example {
		return Example{Prompt: prompt, Answers: answers, Right: right}
	}
	return map[string][]Example{
		"single tokens": {example(long, 1, []int{11}, []int{12}), example([]int{4}, 0, []int{11}, []int{12}), example(long[2:], 0, []int{13}, []int{14})},
		"branches": {
			example(long, 2, []int{11, 20, 21}, []int{12}, []int{11, 22}),
			example([]int{4}, 0, []int{11}, []int{12}, []int{13}),
			example(long[6:], 1, []int{13}, []int{14, 15, 16, 17}, []int{9, 9}),
		},
		"completions": {example(long, 0, []int{11}), example([]int{4}, 0, []int{11, 12, 13, 0}), example(long[5:], 0, []int{13, 14})},
		"conversations": {
			{Prompt: long[6:], Answers: [][]int{{11, 0, 20, 21, 22, 12, 0}}, Given: []bool{false, false, true, true, true, false, false}},
			{Prompt: []int{4}, Answers: [][]int{{11, 12, 13}}, Given: []bool{false, true, false}},
			example(long[5:], 0, []int{13, 14}),
		},
	}
}

func TestPackedAnswersScoreAsSeparateTextsDo(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		m := load(t, e.folder, e.tuning)
		check(t, m.LoadAdapters(filepath.Join(e.folder, "adapter")))
		for name, examples := range exampleSets() {
			var want float64
			for _, example := range examples {
				want += plainLoss(t, m, example) / float64(len(examples))
			}
			for _, batch := range []int{1, 3} {
				model, sets, err := m.Answers(batch, examples)
				check(t, err)
				evaluator, err := train.NewEvaluator(model, 1)
				check(t, err)
				if got, err := evaluator.Loss(sets[0]); err != nil || !(math.Abs(got-want) < 1e-4) {
					t.Errorf("%s in batches of %d: got %v, %v; want %v", name, batch, got, err, want)
				}
			}
		}
	})
}

func TestGradientsMatchDifferences(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		for name, examples := range exampleSets() {
			for _, tuning := range []Tuning{{}, {AllWeights: true}} {
				model, sets, err := load(t, e.folder, tuning).Answers(1, examples[:1])
				check(t, err)
				// A few steps bind the inputs, and take the adapters away from zero.
				_, err = train.Run(t.Context(), &train.Task{Model: model, Train: sets[0], KeepLast: true}, &solvers.Adam{}, train.Options{Steps: 2})
				check(t, err)
				objective, err := graph.NewObjective[float32](model.Loss, model.Weights)
				check(t, err)
				if slow := objective.Fallbacks(); len(slow) > 0 {
					t.Errorf("%s: %v are not native", name, slow)
				}
				if promised, found := slopes(t, objective, model.Weights); !(math.Abs(found/promised-1) < 0.02) {
					t.Errorf("%s, %+v: the gradient has length %v, and the loss rises along it by %v", name, tuning, promised, found)
				}
			}
		}
	})
}

func slopes(t *testing.T, objective *graph.Objective[float32], weights gorgonia.Nodes) (length, rise float64) {
	var w []float32
	for _, n := range weights {
		w = append(w, n.Value().Data().([]float32)...)
	}
	gradient := make([]float32, len(w))
	lossAt := func(step float64) float64 {
		moved := slices.Clone(w)
		for i, g := range gradient {
			moved[i] += float32(step) * g
		}
		losses, err := objective.Losses(moved)
		check(t, err)
		return float64(losses[0])
	}
	lossAt(0)
	first := make([]float32, objective.Samples())
	first[0] = 1
	check(t, objective.Gradient(gradient, first))
	for _, g := range gradient {
		length = math.Hypot(length, float64(g))
	}
	const h = 2e-3
	return length, (lossAt(h/length) - lossAt(-h/length)) / (2 * h)
}

func TestWhatIsSavedLoadsAgain(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		for _, tuning := range []Tuning{{}, {Rank: 3, Projections: []string{"value", "key", "output"}}, {Blocks: 1}, {AllWeights: true}} {
			m, dir := load(t, e.folder, tuning), t.TempDir()
			for _, name := range m.trained {
				for i, all := 0, m.elements(name); i < len(all); i++ {
					all[i] += float32(i%7) / 50
				}
			}
			_, err := m.Save(dir)
			check(t, err)
			var again *Model
			if tuning.AllWeights {
				again = load(t, dir, tuning)
			} else {
				again = load(t, e.folder, tuning)
				check(t, again.LoadAdapters(dir))
			}
			if !slices.EqualFunc(logits(t, m, e.Tokens...), logits(t, again, e.Tokens...), slices.Equal) {
				t.Errorf("%+v: the logits changed", tuning)
			}
		}
	})
}

func TestMistakesAreNamed(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(content string) string { return strings.Replace(content, old, with, 1) }
	}
	cut := func(content string) string { return content[:len(content)-40] }
	for _, c := range []struct {
		model, file string
		change      func(string) string // nil removes the file
		want        string
	}{
		{"gpt2", configFile, nil, "config.json: file does not exist"},
		{"gpt2", configFile, cut, "config.json: it is damaged"},
		{"gpt2", configFile, replace(`"gpt2"`, `"bert"`), `model_type "bert" is not implemented`},
		{"gpt2", configFile, replace("LMHeadModel", "ForSequenceClassification"), `"GPT2ForSequenceClassification" is not implemented`},
		{"gpt2", configFile, replace("gelu_new", "relu"), `activation_function = "relu" is not implemented`},
		{"gpt2", configFile, replace("{", `{"quantization_config": {},`), "quantization_config is not implemented"},
		{"gpt2", configFile, replace(`"n_layer": 2`, `"n_layer": 3`), "no tensor transformer.h.2"},
		{"gpt2", configFile, replace(`"n_layer": 2`, `"n_layer": 1`), "more blocks"},
		{"gpt2", configFile, replace(`"n_embd": 16`, `"n_embd": 32`), "has shape [332 16] and not [332 32]"},
		{"gpt2", configFile, replace(`"n_embd": 16`, `"n_embd": 4000000`), "GB of memory"},
		{"gpt2", tokenizerFile, cut, "tokenizer.json: it is damaged"},
		{"gpt2", weightsFile, cut, "damaged"},
		{"gpt2", weightsFile, func(content string) string { return cut(content) + strings.Repeat("\xff", 40) }, "NaN"},
		{"gpt2", weightsFile, nil, "neither model.safetensors nor"},
		{"llama3", configFile, replace(`"llama3"`, `"yarn"`), `rope_type = "yarn" is not implemented`},
		{"llama3", configFile, replace(`"mlp_bias": true`, `"mlp_bias": true, "rms_norm_eps": "x"`), "damaged"},
		{"llama3", "model-00002-of-00002.safetensors", nil, "model-00002-of-00002.safetensors"},
	} {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", c.model))))
		path := filepath.Join(dir, c.file)
		content, err := os.ReadFile(path)
		check(t, err)
		if check(t, os.Remove(path)); c.change != nil {
			check(t, os.WriteFile(path, []byte(c.change(string(content))), 0o666))
		}
		p, err := Open(t.Context(), dir, Tuning{}, nil)
		if err == nil {
			_, err = p.NewModel(1)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
