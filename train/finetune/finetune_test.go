package finetune

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

const tinyModels = "../../models/language/testdata/"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, name, content string) datasets.File {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o666))
	return datasets.File{Path: path}
}

// reviews is a job on forty short rows, whose last word gives the class away.
func reviews(t testing.TB, model string) Job {
	rows := "text,label\n"
	for i := range 20 {
		subject := []string{"the film", "the plot", "the acting", "the ending"}[i%4]
		rows += fmt.Sprintf("%s was good,yes\n%[1]s was dull,no\n", subject)
	}
	return Job{Model: model, Data: write(t, "reviews.csv", rows), Prompt: "{text}", Words: []Word{{"no", "bad"}, {"yes", "good"}}}
}

func newTask(t testing.TB, job Job) *Task {
	t.Helper()
	problem, err := Open(t.Context(), job)
	check(t, err)
	task, err := problem.NewTask(8, 1)
	check(t, err)
	return task
}

func fit(t testing.TB, task *Task, solver gorgonia.Solver, steps int) (dir string, result *train.Result) {
	t.Helper()
	result, err := train.Run(t.Context(), task.Task, solver, train.Options{Steps: steps, ValidateEvery: steps})
	check(t, err)
	dir = t.TempDir()
	check(t, task.Save(dir))
	return dir, result
}

// predict returns the rows below the header.
func predict(t testing.TB, dir, model string, file datasets.File) [][]string {
	t.Helper()
	p, err := Load(dir)
	check(t, err)
	if model != "" {
		p.Model = model
	}
	var out strings.Builder
	check(t, p.Predict(t.Context(), &out, file))
	rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	check(t, err)
	return rows[1:]
}

func number(t testing.TB, cell string) float64 {
	x, err := strconv.ParseFloat(cell, 64)
	check(t, err)
	return x
}

func TestItLearnsAndPredicts(t *testing.T) {
	for name, change := range map[string]func(*Job){
		"adapters":    func(*Job) {},
		"all weights": func(j *Job) { j.Tuning.AllWeights = true },
		"completion":  func(j *Job) { j.Tuning.AllWeights, j.Words = true, nil },
	} {
		t.Run(name, func(t *testing.T) {
			job := reviews(t, tinyModels+"llama")
			change(&job)
			dir, _ := fit(t, newTask(t, job), &solvers.AdamW{Rate: solvers.Constant(0.02)}, 80)
			rows := predict(t, dir, "", write(t, "new.jsonl", `{"id": 1, "text": "the ending was dull"}`+"\n"+`{"id": 2, "text": "the film was good"}`))
			if len(rows) != 2 || rows[0][0] != "no" || rows[1][0] != "yes" {
				t.Error(rows)
			}
		})
	}
}

func TestZoVHLowersTheLossWithTheTasksSchedules(t *testing.T) {
	task := newTask(t, reviews(t, tinyModels+"gpt2"))
	rate, radius := task.Schedules()
	_, result := fit(t, task, &solvers.ZoVH{Loss: task.Model.Loss, Steps: 150, Rate: rate, Radius: radius}, 150)
	if start := result.History[0].ValidationLoss; !(result.Last.ValidationLoss < start/2) {
		t.Errorf("from %v to %v", start, result.Last.ValidationLoss)
	}
}

// texts opens a job on one row, and returns that row's prompt and answers as the model sees them.
func texts(t *testing.T, job Job, row string) (got []string, example language.Example, notices string) {
	t.Helper()
	job.Model, job.Data = tinyModels+"gpt2", write(t, "rows.csv", "text,other,label\n"+strings.Repeat(row+"\n", 3))
	job.Notify = func(notice string) { notices += notice }
	p, err := Open(t.Context(), job)
	check(t, err)
	for _, ids := range append([][]int{p.rows[0].Prompt}, p.rows[0].Answers...) {
		got = append(got, p.pretrained.Decode(ids))
	}
	return got, p.rows[0], notices
}

func TestWhatTheModelSees(t *testing.T) {
	words := []Word{{"a", "great"}, {"b", "terrible"}}
	for _, c := range []struct {
		job  Job
		row  string
		want []string
	}{
		{Job{Prompt: "{text} It was", Words: words}, "good,x,a", []string{"good It was", " great", " terrible"}},
		{Job{Prompt: "{text} It was ", Words: words}, "good,x,a", []string{"good It was", " great", " terrible"}},
		{Job{Prompt: "{{{text}}}\n", Words: words}, "{other},x,a", []string{"{{other}}\n", "great", "terrible"}},
		{Job{Prompt: "{text}", Words: []Word{{"a", "{other}"}, {"b", "the film"}}}, "NA,the plot,b", []string{"NA the ", "plot", "film"}},
		{Job{Prompt: "{text}:"}, "007,x,was good", []string{"007:", " was good<|endoftext|>"}},
		{Job{Prompt: "{text}"}, ",x,good", []string{"<|endoftext|>", "good<|endoftext|>"}},
	} {
		if got, _, _ := texts(t, c.job, c.row); !slices.Equal(got, c.want) {
			t.Errorf("%q on %q: got %q, want %q", c.job.Prompt, c.row, got, c.want)
		}
	}
}

func TestOnlyThePromptHoldsSpecialTokens(t *testing.T) {
	_, example, _ := texts(t, Job{Prompt: "<|endoftext|>{text}"}, "<|endoftext|>,x,good")
	if example.Prompt[0] != 0 || slices.Contains(example.Prompt[1:], 0) {
		t.Error(example.Prompt)
	}
}

func TestALongCellKeepsItsEnd(t *testing.T) {
	row := strings.Repeat("the film ", 100) + "was good,x,a"
	got, example, notices := texts(t, Job{Prompt: "{text}", Words: []Word{{"a", "great"}, {"b", "terrible"}}, MaxLength: 12}, row)
	if !strings.HasSuffix(got[0], "was good") || example.Length() != 12 || !strings.Contains(notices, "3 of 3 rows are longer than 12 tokens") {
		t.Errorf("%q, of %d tokens: %s", got, example.Length(), notices)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, change := range map[string]func(*Job){
		"{txet}":                  func(j *Job) { j.Prompt = "{txet}" },
		"encloses no column":      func(j *Job) { j.Prompt = "{text" },
		"names no column":         func(j *Job) { j.Prompt = "text" },
		"which is the target":     func(j *Job) { j.Prompt = "{text} {label}" },
		`class "yes" has no word`: func(j *Job) { j.Words[1].Class = "Yes" },
		"has two words":           func(j *Job) { j.Words[1].Class = "no" },
		"could never win":         func(j *Job) { j.Words[1].Text = "bad film" },
		"from 2 to 1000 words":    func(j *Job) { j.Words = j.Words[:1] },
		"model's 48":              func(j *Job) { j.MaxLength = 49 },
		`no projection "gate"`:    func(j *Job) { j.Tuning.Projections = []string{"gate"} },
		"no such folder":          func(j *Job) { j.Model = "./absent" },
	} {
		job := reviews(t, tinyModels+"gpt2")
		change(&job)
		if _, err := Open(t.Context(), job); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// The folder is as the first basin that could fine-tune wrote it. Never write it again.
func TestVersion1StillPredicts(t *testing.T) {
	rows := predict(t, "testdata/version1", tinyModels+"gpt2", write(t, "new.csv", "text\nthe film was good\n"))
	if got := number(t, rows[0][2]); math.Abs(got-0.9995863) > 1e-6 {
		t.Error(rows)
	}
}

func TestASavedFolderIsChecked(t *testing.T) {
	for want, change := range map[string][2]string{
		"upgrade basin":                    {`"version": 1`, `"version": 3`},
		"is damaged":                       {"{", ""},
		"is not the file that":             {`"weights_sha256": "`, `"weights_sha256": "0`},
		"not those that it was trained on": {`"model_sha256": "`, `"model_sha256": "0`},
	} {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
		content, err := os.ReadFile(filepath.Join(dir, summaryFile))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, summaryFile), []byte(strings.Replace(string(content), change[0], change[1], 1)), 0o666))
		p, err := Load(dir)
		if err == nil {
			p.Model = tinyModels + "gpt2"
			err = p.Predict(t.Context(), new(strings.Builder), write(t, "new.csv", "text\ngood\n"))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// The folder is as the first basin with version 2 wrote it, after learning "It " and "was" by heart. Never write it again.
func TestVersion2StillPredicts(t *testing.T) {
	if rows := predict(t, "testdata/version2", tinyModels+"gpt2", write(t, "new.csv", "prompt\nIt \n")); rows[0][0] != "was" {
		t.Errorf("%q", rows)
	}
}
