package finetune

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train"
)

// A Task is a problem with weights of its own. Give its train.Task to train.Run.
// The metric is any reward, or accuracy for a choice, and otherwise the loss.
type Task struct {
	*train.Task
	model   *language.Model
	judge   *judge // nil without a reward
	summary summary
	probed  datasets.Fields // the few training rows on which Scale measures
	threads int
}

// NewTask reads the weights. The seed sets aside the rows to validate on, and those to test on if there is no test file.
// It also fixes the adapters' start and the batches. [Problem.Batch] suggests their size.
func (p *Problem) NewTask(batch int, seed uint64) (_ *Task, err error) {
	if err := p.pretrained.CheckMemory(p.Load(1)); err != nil {
		return nil, fmt.Errorf("the model %s: %w", p.pretrained.Name, err)
	}
	t := &Task{summary: p.summary, threads: p.threads}
	if t.model, err = p.pretrained.NewModel(random.Named(seed, "adapters")); err != nil {
		return nil, err
	}
	var model *models.Model
	var sets []datasets.Fields
	rows := p.split(seed)
	rows = append(rows, rows[0][:min(len(rows[0]), batch, probedRows)])
	if p.reward != nil {
		sets = rowSets(rows)
		t.judge, model, err = p.newJudge(t.model, batch)
	} else {
		model, sets, err = t.model.Answers(batch, p.examples(rows)...)
	}
	if err != nil {
		return nil, err
	}
	t.Task = &train.Task{Model: model, Train: sets[0], Validation: sets[1], Test: sets[2], Seed: seed, Metric: p.Metric()}
	t.probed = sets[3]
	return t, nil
}

// split returns the numbers of the rows to train, validate and test on. A test file's come after the training file's.
func (p *Problem) split(seed uint64) [][]int {
	training, validation, test := p.Sizes()
	rows := make([]int, training+validation+test)
	for i := range rows {
		rows[i] = i
	}
	rand.New(rand.NewPCG(seed, random.Named(seed, "split"))).Shuffle(len(p.rows)+len(p.prompts), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return [][]int{rows[:training], rows[training:][:validation], rows[training+validation:]}
}

func (p *Problem) examples(numbers [][]int) [][]language.Example {
	all, sets := slices.Concat(p.rows, p.test), make([][]language.Example, len(numbers))
	for i, set := range numbers {
		for _, row := range set {
			sets[i] = append(sets[i], all[row])
		}
		if len(p.summary.Words) == 0 && !p.meanOverRows {
			weighByTokens(sets[i])
		}
	}
	return sets
}

// weighByTokens makes the mean of a set's losses the mean over all its trained tokens, as TRL's is. TRL divides by each
// batch's own count, but these batches are of like length, so that would favour the tokens of short rows.
func weighByTokens(set []language.Example) {
	var tokens float64
	for _, e := range set {
		tokens += float64(e.Scored())
	}
	for i := range set {
		set[i].Weight = float64(set[i].Scored()*len(set)) / tokens
	}
}

// Batch returns the rows in a batch that suit a solver with gradients. That is 16, as for the zeroth-order solvers,
// unless an epoch would then have too few steps to learn from. With a reward, whose rows are costly, it is 8.
func (p *Problem) Batch() int {
	if p.reward != nil {
		return 8
	}
	training, _, _ := p.Sizes()
	return min(max(training/40, 4), 16)
}

// Metric returns that of the problem's tasks.
func (p *Problem) Metric() train.Metric {
	if p.reward != nil {
		return rewardMetric(p.reward.kind())
	} else if len(p.summary.Words) == 0 {
		return train.Metric{Name: "loss", Measure: (*train.Evaluator).Loss}
	}
	return train.Metric{Name: "accuracy", HigherIsBetter: true, Measure: (*train.Evaluator).Accuracy}
}
