package finetune

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// The files in testdata/cases are made up, by a model.
func sample(name string) datasets.File { return datasets.File{Path: "testdata/cases/" + name} }

const (
	gpt2   = tinyModels + "gpt2"
	llama3 = tinyModels + "llama3"
)

func opened(t *testing.T, job Job) (p *Problem, notices string) {
	t.Helper()
	job.Notify = func(notice string) { notices += notice + "\n" }
	p, err := Open(t.Context(), job)
	check(t, err)
	return p, notices
}

// shown returns a job's first row with its trained part marked.
func shown(t *testing.T, job Job) string {
	t.Helper()
	_, notices := opened(t, job)
	_, row, _ := strings.Cut(notices, "\n  ")
	var text string
	check(t, json.Unmarshal([]byte(row), &text))
	return text
}

func wantShown(t *testing.T, job Job, want string) {
	t.Helper()
	if got := shown(t, job); got != want {
		t.Errorf("%s with %q:\n got %q\nwant %q", job.Data.Path, job.Prompt, got, want)
	}
}

// wantStart checks the longest row's tokens, and the test loss before any step unless that is 0.
func wantStart(t *testing.T, job Job, tokens int, loss float64) {
	t.Helper()
	p, _ := opened(t, job)
	task, err := p.NewTask(16, 1)
	check(t, err)
	evaluator, err := train.NewEvaluator(task.Model, 1)
	check(t, err)
	got, err := evaluator.Loss(task.Test)
	if err != nil || p.Load(16).Length != tokens || loss != 0 && math.Abs(got-loss) > 6e-4 {
		t.Errorf("%q: %d tokens and a loss of %v, %v; want %d and %v", job.Prompt, p.Load(16).Length, got, err, tokens, loss)
	}
}

// learnt trains all the weights until the answers are known by heart, and returns the exact predictions for a file.
func learnt(t *testing.T, job Job, file datasets.File) (predictions []string) {
	t.Helper()
	job.Tuning.AllWeights = true
	dir, _ := fit(t, newTask(t, job), &solvers.AdamW{Rate: solvers.Constant(0.02)}, 80)
	p, err := Load(dir)
	check(t, err)
	var out strings.Builder
	p.Format = datasets.JSONLines
	check(t, p.Predict(t.Context(), &out, file))
	for line := range strings.Lines(out.String()) {
		var row struct{ Prediction string }
		check(t, json.Unmarshal([]byte(line), &row))
		predictions = append(predictions, row.Prediction)
	}
	return predictions
}

func chatModel(t *testing.T, files map[string]string) string {
	tokenizer, err := os.ReadFile(llama3 + "/tokenizer.json")
	check(t, err)
	settings, err := os.ReadFile(sample("chatml-tokenizer_config.json").Path)
	check(t, err)
	all := map[string]string{
		"tokenizer_config.json": string(settings),
		"tokenizer.json": strings.NewReplacer("<sep>", "<|im_start|>", "<mask>", "<|im_end|>", `"special":false`, `"special":true`,
			`"special": false`, `"special": true`, `strip": true`, `strip": false`, `strip":true`, `strip":false`).Replace(string(tokenizer)),
	}
	for name, content := range files {
		all[name] = content
	}
	return copyModel(t, "llama3", all)
}

func TestAnswersComeBackExactly(t *testing.T) {
	stopsAtAPoint := copyModel(t, "gpt2", map[string]string{"generation_config.json": `{"eos_token_id": [0, 16]}`})
	spacedTurns := copyModel(t, "llama", map[string]string{
		"chat_template.jinja": "{% for m in messages %}{{ ' ' + m.content + ('?' if m.role == 'user' else eos_token) }}{% endfor %}",
		"config.json":         edited(t, "llama/config.json", `{"max_position_embeddings": 128}`),
	})
	for _, c := range []struct{ model, file, prompt, want string }{
		{gpt2, "indented.jsonl", "{head}\n", "    return 1"},
		{gpt2, "indented.jsonl", "{head}", "    return 1"},
		{gpt2, "indented.jsonl", "{head} ", "    return 1"},
		{gpt2, "spaced.jsonl", "{question}", " Yes it is."},
		{gpt2, "bullets.jsonl", "{list}\n", "- buy milk"},
		{tinyModels + "llama", "bullets.jsonl", "{list}<s>", "- buy milk"},
		{stopsAtAPoint, "fruit.csv", "{question}", "Yes it is"},
		{chatModel(t, nil), "turns.jsonl", "{prompt}", "Yes it is."},
		{spacedTurns, "messages.jsonl", "", "Yes it is."},
	} {
		if got := learnt(t, Job{Model: c.model, Data: sample(c.file), Prompt: c.prompt}, sample(c.file)); len(got) != 6 || got[0] != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.file, c.prompt, got, c.want)
		}
	}
}

func TestATextBeginsOnlyOnce(t *testing.T) {
	wantStart(t, Job{Model: llama3, Data: sample("fruit.csv"), Prompt: "{question}"}, 26, 6.760)
	wantStart(t, Job{Model: llama3, Data: sample("fruit.csv"), Prompt: "<s>{question}"}, 26, 6.760)
}

func TestCellsAreTextUnlessTheyAreRendered(t *testing.T) {
	job := Job{Model: llama3, Data: sample("rendered.jsonl"), Prompt: "{text}"}
	if _, notices := opened(t, job); !strings.Contains(notices, `line 1 has "<s>", which in a cell is ordinary text`) {
		t.Error(notices)
	}
	wantStart(t, job, 41, 0)
	job.Rendered = true
	wantStart(t, job, 26, 0) // as the prompt that spells them has, with no space after its last
	wantShown(t, job, "<s>Is a pear a fruit?<|endoftext|>⟦Yes it is.<|endoftext|>⟧")

	job = Job{Model: chatModel(t, nil), Data: repeated(t, `{"messages": [{"role": "user", "content": "<|im_end|>"}, {"role": "assistant", "content": "<|im_end|>x"}]}`)}
	for rendered, want := range map[bool]int{false: 2, true: 4} {
		job.Rendered = rendered
		p, _ := opened(t, job)
		ids, _ := labels(p.rows[0])
		end, _ := p.pretrained.End()
		if n := len(ids) - len(slices.DeleteFunc(ids, func(id int) bool { return id == end })); n != want {
			t.Errorf("rendered %t: %d turns end, not %d", rendered, n, want)
		}
		wantShown(t, job, "<|im_start|>user\n<|im_end|><|im_end|>\n<|im_start|>assistant\n⟦<|im_end|>x<|im_end|>\n⟧")
	}
}

func TestAnswersEndWithTheTokenizersOwnToken(t *testing.T) {
	model := copyModel(t, "llama3", map[string]string{
		"config.json":            edited(t, "llama3/config.json", `{"eos_token_id": [0, 2]}`),
		"tokenizer_config.json":  `{"eos_token": "<unk>"}`,
		"generation_config.json": `{"eos_token_id": 16}`,
	})
	wantStart(t, Job{Model: model, Data: sample("fruit.csv"), Prompt: "{question}"}, 26, 6.548)
	for model, want := range map[string][]int{
		model: {0, 2, 16},
		copyModel(t, "gpt2", map[string]string{"special_tokens_map.json": `{"eos_token": {"content": "<unk>"}}`}):               {0, 2},
		copyModel(t, "gpt2", map[string]string{"chat_template.jinja": "{% for m in messages %}{{ m.content }}<s>{% endfor %}"}): {0, 1},
	} {
		p, err := language.Open(t.Context(), model, language.Tuning{}, nil)
		if check(t, err); !slices.Equal(p.Stops(), want) {
			t.Errorf("%v end an answer, not %v", p.Stops(), want)
		}
	}
}

func TestNoSpaceFollowsWhiteSpaceOrASpecialToken(t *testing.T) {
	for _, end := range []string{"<s>", "\t", "\n"} {
		wantShown(t, Job{Model: llama3, Data: sample("fruit.csv"), Prompt: "{question}" + end}, "<s>Is a pear a fruit?"+end+"⟦Yes it is.<|endoftext|>⟧")
		wantShown(t, Job{Model: llama3, Data: sample("spaced.jsonl"), Prompt: "{question}" + end}, "<s>Is a pear a fruit?"+end+"⟦ Yes it is.<|endoftext|>⟧")
	}
}

func TestALongRowKeepsThePromptsOwnText(t *testing.T) {
	for _, verb := range []string{"Sum up", "Translate"} {
		job := Job{Model: gpt2, Data: sample("long.csv"), Prompt: verb + ": {text}\n", MaxLength: 32}
		if got := shown(t, job); !strings.HasPrefix(got, verb+": ") || !strings.HasSuffix(got, "pond.\n⟦A pear got wet.<|endoftext|>⟧") {
			t.Errorf("%q", got)
		}
		wantStart(t, job, 32, 0)
	}
	long := strings.Repeat("z", 100)
	wantShown(t, Job{Model: gpt2, Data: repeated(t, `{"a": "q", "b": "`+long+`", "c": "`+long+`"}`), Prompt: "<{a}|{b}>\n", MaxLength: 15}, "<q|zz>\n⟦zzzzzzzzz⟧")
	wantShown(t, Job{Model: gpt2, Data: repeated(t, `{"prompt": "q:", "completion": "`+long+`"}`), MaxLength: 4}, "q:⟦zzz⟧")
}

func TestAnEmptyAnswerIsTheEndOfTheText(t *testing.T) {
	p, notices := opened(t, Job{Model: gpt2, Data: sample("empty-answer.csv"), Prompt: "{text}\n"})
	if len(p.rows) != 6 || !slices.Equal(p.rows[1].Answers[0], []int{0}) || !strings.Contains(notices, `"typos" is empty in 2 of 6 rows, the first on line 3`) {
		t.Error(p.rows, notices)
	}
}

func TestTheLastColumnIsNamedAsTheTarget(t *testing.T) {
	job := Job{Model: gpt2, Data: sample("four-columns.jsonl"), Prompt: "{instruction} {context}"}
	for target, told := range map[string]bool{"": true, "response": false} {
		job.Data.Target = target
		if _, notices := opened(t, job); strings.Contains(notices, `the target is the last column, "category"`) != told {
			t.Error(notices)
		}
	}
}

func labelled(file string) Job {
	return Job{Model: gpt2, Data: sample(file), Prompt: "{text} is", Words: []Word{{"0", "bad"}, {"1", "good"}}}
}

func TestEachRecordIsPredicted(t *testing.T) {
	dir, _ := fit(t, newTask(t, labelled("labels.csv")), &solvers.AdamW{}, 1)
	want := predict(t, dir, "", write(t, "rows.jsonl", `{"text": "a ripe fig"}`+"\n{}\n"+`{"text": "a rotten pear"}`))
	for _, file := range []datasets.File{sample("blank-rows.csv"), write(t, "rows.csv", "text\na ripe fig\n\"\"\na rotten pear\n\n")} {
		if got := predict(t, dir, "", file); len(got) != 3 || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: got %v, want %v", file.Path, got, want)
		}
	}
}

func TestFloatLabelsAndBytesThatNothingReads(t *testing.T) {
	want, _ := opened(t, labelled("labels.csv"))
	for _, file := range []string{"float-labels.jsonl", "binary-column.csv"} {
		if got, _ := opened(t, labelled(file)); got.Identity != want.Identity {
			t.Errorf("%s has other rows: %v", file, got.rows)
		}
	}
	if p, _ := opened(t, labelled("replacement.jsonl")); !strings.Contains(p.pretrained.Decode(p.rows[2].Prompt), "caf\uFFFD") {
		t.Error(p.rows[2])
	}
	for _, file := range []datasets.File{sample("binary-column.csv"), write(t, "rows.jsonl", "\n{\"photo\": \"\", \"y\": 1}\n{\"photo\": \"caf\xe9\", \"y\": 0}")} {
		job := labelled("")
		job.Data, job.Prompt = file, "{photo}"
		if _, err := Open(t.Context(), job); err == nil || !strings.Contains(err.Error(), `line 3, column "photo"`) {
			t.Errorf("%s: %v", file.Path, err)
		}
	}
}
