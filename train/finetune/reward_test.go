package finetune

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func TestBuiltInRewards(t *testing.T) {
	for _, c := range []struct {
		reward, answer, target string
		want                   float64
	}{
		{"exact", " Paris\n", "Paris", 1}, {"exact", "paris", "Paris", 0}, {"exact", "Paris.", "Paris", 0},
		{"number", "12 + 30 = 42.", "42", 1}, {"number", "42, not 41", "42", 0}, {"number", "none", "0", 0},
		{"number", "$1,234.50", "#### 1234.5", 1}, {"number", "1,2345", "2345", 1}, {"number", "1,2,3", "3", 1},
		{"number", "10-3", "3", 1}, {"number", "it is −3", "-3", 1}, {"number", "-3", "3", 0}, {"number", "010", "10", 1},
		{"number", "about .5", "0.5", 1}, {"number", "it is...5", "5", 1}, {"number", "0.00001", "1e-05", 1},
		{"number", "9007199254740993", "9007199254740992", 0},
		{"f1", "The red, red fox", "a red fox", 4.0 / 7}, {"f1", "", "fox", 0}, {"f1", "?", "?", 1}, {"f1", "北京市", "北京", 0.8},
	} {
		if got, err := (&Reward{Name: c.reward}).score(Answer{Text: c.answer}, c.target); err != nil || got != c.want {
			t.Errorf("%s of %q against %q is %v, %v; want %v", c.reward, c.answer, c.target, got, err, c.want)
		}
	}
}

// rewardTask has a row for each line.
func rewardTask(t *testing.T, job Job, lines ...string) (*Task, datasets.File) {
	t.Helper()
	job.Model, job.Data.Path = "../../models/language/testdata/llama", filepath.Join(t.TempDir(), "rows.jsonl")
	check(t, os.WriteFile(job.Data.Path, []byte(strings.Join(lines, "\n")), 0o600))
	problem, err := Open(t.Context(), job)
	check(t, err)
	task, err := problem.NewTask(4, 1)
	check(t, err)
	return task, datasets.File{Path: job.Data.Path}
}

func numbered(format string, count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf(format, i, i%2))
	}
	return lines
}

func predictions(t *testing.T, task *Task, file datasets.File) (texts []string) {
	t.Helper()
	dir, out := t.TempDir(), new(bytes.Buffer)
	check(t, task.Save(dir))
	p, err := Load(dir)
	check(t, err)
	p.Format = datasets.JSONLines
	check(t, p.Predict(t.Context(), out, file))
	for in := json.NewDecoder(out); in.More(); {
		var row struct{ Prediction string }
		check(t, in.Decode(&row))
		texts = append(texts, row.Prediction)
	}
	return texts
}

func TestARewardAloneTeachesTheModel(t *testing.T) {
	reward := &Reward{Limit: 3, Score: func(a Answer) (float64, error) { return float64(len(a.Text)), nil }}
	task, file := rewardTask(t, Job{Reward: reward, Tuning: language.Tuning{Blocks: 1, Projections: []string{"down"}}}, numbered(`{"prompt": "%d of %d"}`, 20)...)
	before := len(strings.Join(predictions(t, task, file), ""))
	solver := &solvers.ZoVH{Loss: task.Model.Loss, Steps: 30, Queries: 8, Rate: solvers.Constant(0.05), Radius: solvers.Constant(0.1)}
	result, err := train.Run(t.Context(), task.Task, solver, train.Options{Steps: 30, ValidateEvery: 10, WatchStart: true})
	check(t, err)
	after := len(strings.Join(predictions(t, task, file), ""))
	if start := result.History[0].Metric; result.Test < start+1 || after < before+20 {
		t.Errorf("the reward went from %v to %v, and the saved run's answers from %d bytes to %d", start, result.Test, before, after)
	}
}

func TestRewardsAreThoseOfThePredictions(t *testing.T) {
	words := []Word{{"0", "no way"}, {"1", "yes sir"}}
	task, file := rewardTask(t, Job{Prompt: "{text}", Words: words, Reward: &Reward{Name: "accuracy"}}, numbered(`{"text": "row %d", "label": %d}`, 6)...)
	rows := []int{0, 1, 2, 3, 4, 5}
	rewards, err := task.judge.rewards(nil, rows)
	check(t, err)
	for i, class := range predictions(t, task, file) {
		if (class == fmt.Sprint(i%2)) != (rewards[0][i] == 1) {
			t.Errorf("row %d gets the class %s and the reward %v", i, class, rewards[0][i])
		}
	}
}

func TestARewardThatIsNotFiniteEndsTheRun(t *testing.T) {
	task, _ := rewardTask(t, Job{Reward: &Reward{Limit: 1, Score: func(Answer) (float64, error) { return math.NaN(), nil }}}, numbered(`{"prompt": "%d of %d"}`, 6)...)
	_, err := train.Run(t.Context(), task.Task, &solvers.ZoVH{Loss: task.Model.Loss, Steps: 1}, train.Options{Steps: 1})
	if err == nil || !strings.Contains(err.Error(), "the reward is NaN") {
		t.Errorf("got %v", err)
	}
}

func TestExactGivesUpOnlyOnAnswersThatCannotScore(t *testing.T) {
	for start, want := range map[string]bool{"": false, " caf": false, "caf\uFFFD": false, "café au": false, "café au lait ": false, "cafe": true, "café au lait.": true} {
		if got := (&Reward{Name: "exact"}).hopeless(start, "café au lait"); got != want {
			t.Errorf("%q is hopeless: %v", start, got)
		}
	}
}

func TestAConversationsLastReplyIsItsTarget(t *testing.T) {
	user, reply := language.Message{Role: "user", Content: "2+2?"}, language.Message{Role: language.Assistant, Content: " 4\n"}
	s := &sheet{records: []record{{chat: language.Chat{Messages: []language.Message{user, reply, user, reply}}}}}
	check(t, s.withholdTargets(&Reward{Name: "number"}))
	if left := s.records[0].chat.Messages; len(left) != 3 || !slices.Equal(s.targets, []string{"4"}) {
		t.Errorf("the turns are %v, and the targets %q", left, s.targets)
	}
}
