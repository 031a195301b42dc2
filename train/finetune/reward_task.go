package finetune

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train"
)

// A judge scores the answers of variants of a task's weights. It knows a row by its number: those of the training file
// come first, and then those of any test file. With no variants it takes the task's present weights.
type judge struct {
	*Problem
	generator *language.Generator
	prompts   []Prompt           // if answers are written
	choices   []language.Example // if they are chosen
	batch     *gorgonia.Node     // has the numbers of the rows at hand
	flat      flatness
}

// The most variants that are run together, and the most weights in all of them.
const (
	mostVariants       = 64
	mostVariantWeights = 1 << 24
)

// newJudge returns the judge of a task, and a model whose loss is the negative of the reward.
func (p *Problem) newJudge(m *language.Model, batch int) (*judge, *models.Model, error) {
	j := &judge{Problem: p, generator: m.NewGenerator(p.threads), prompts: slices.Concat(p.prompts, p.testPrompts), choices: slices.Concat(p.rows, p.test)}
	weights, err := m.Weights()
	if err != nil {
		return nil, nil, err
	} else if batch < 1 {
		return nil, nil, fmt.Errorf("a batch needs rows, and this one has %d", batch)
	}
	size := 0
	for _, w := range weights {
		size += w.Shape().TotalSize()
	}
	j.batch = gorgonia.NewVector(weights[0].Graph(), tensor.Int, gorgonia.WithShape(batch), gorgonia.WithName("row"))
	loss, err := graph.GroupLossFunc(weights, batch, min(mostVariants, max(1, mostVariantWeights/size)), func(losses, w []float32, seed uint64) error {
		rows, err := j.rowsAtHand()
		if err != nil {
			return err
		}
		rewards, err := j.rewards(slices.Collect(slices.Chunk(w, size)), rows)
		for i, reward := range slices.Concat(rewards...) {
			losses[i] = float32(-reward)
		}
		if err == nil && j.flat.observe(seed, rewards) {
			p.notify(fmt.Sprintf("Nothing moves: in the last %d steps, no probe changed the reward of any row, so the solver has no direction to go in. "+
				"Try a reward that gives partial credit, a prompt under which some answers are right already, or longer answers.", flatSteps))
		}
		return err
	})
	return j, &models.Model{Input: j.batch, Loss: loss, Weights: weights, Device: m.Device()}, err
}

// rowSets makes data of the numbers of rows.
func rowSets(sets [][]int) (data []datasets.Fields) {
	for _, set := range sets {
		data = append(data, datasets.Fields{"row": datasets.Values[int](set)})
	}
	return data
}

// rowsAtHand returns those of the batch that train.Run has shown last.
func (j *judge) rowsAtHand() (rows []int, err error) {
	numbers, err := dense.Widen(j.batch.Value())
	for _, number := range numbers {
		if rows = append(rows, int(number)); number < 0 || int(number) >= len(j.prompts)+len(j.choices) {
			return nil, fmt.Errorf("the task has no row %v", number)
		}
	}
	return rows, err
}

func rewardMetric(name string) train.Metric {
	return train.Metric{Name: name, HigherIsBetter: true, Measure: func(e *train.Evaluator, test datasets.Source) (float64, error) {
		loss, err := e.Loss(test)
		return 0 - loss, err // and not −0
	}}
}

// rewards returns that of each variant on each row.
func (j *judge) rewards(variants [][]float32, rows []int) ([][]float64, error) {
	if !j.reward.writes() {
		chosen, err := j.choose(variants, rows)
		return eachAnswer(chosen, err, func(i, word int) (float64, error) {
			if word == j.choices[rows[i]].Right {
				return 1, nil
			}
			return 0, nil
		})
	}
	type key struct {
		row    int
		text   string
		cutOff bool
	}
	known := map[key]float64{} // most probes give the same answer, and the user's reward may be slow
	written, err := j.write(variants, rows, true)
	return eachAnswer(written, err, func(i int, c language.Completion) (_ float64, err error) {
		a := j.summary.answer(j.prompts[rows[i]], c)
		k := key{rows[i], a.Text, a.CutOff}
		reward, ok := known[k]
		if !ok {
			if reward, err = j.reward.score(a, j.target(rows[i])); err == nil && !(math.Abs(reward) <= mostReward) {
				err = fmt.Errorf("the reward is %v, and must be a number within ±%g", reward, mostReward)
			}
			if known[k] = reward; err != nil {
				return 0, fmt.Errorf("%w\nThe answer was %.200q, to the row %.300s", err, a.Text, a.Row)
			}
		}
		return reward, nil
	})
}

// mostReward leaves a solver room to add up squares of rewards in float32.
const mostReward = 1e15

// eachAnswer scores the answers of each variant to each row, unless there was an error in making them.
func eachAnswer[A any](answers [][]A, err error, score func(i int, answer A) (float64, error)) ([][]float64, error) {
	if err != nil {
		return nil, err
	}
	scores := make([][]float64, len(answers))
	for variant, own := range answers {
		scores[variant] = make([]float64, len(own))
		for i, answer := range own {
			if scores[variant][i], err = score(i, answer); err != nil {
				return nil, err
			}
		}
	}
	return scores, nil
}

func (j *judge) target(row int) string {
	if j.targets == nil {
		return ""
	}
	return j.targets[row]
}

// write generates the answers. With giveUp it leaves one unfinished as soon as it can score nothing.
func (j *judge) write(variants [][]float32, rows []int, giveUp bool) ([][]language.Completion, error) {
	var prompts [][]int
	for _, row := range rows {
		prompts = append(prompts, j.prompts[row].Tokens)
	}
	return j.generator.GenerateEach(context.Background(), variants, prompts, language.Decoding{Limit: j.summary.AnswerLimit, Stop: func(i int, tokens []int) bool {
		a := j.summary.soFar(j.prompts[rows[i]], tokens)
		return !a.CutOff || giveUp && j.reward.hopeless(a.Text, j.target(rows[i]))
	}})
}

// choose returns the index of the likeliest word.
func (j *judge) choose(variants [][]float32, rows []int) ([][]int, error) {
	var prompts, words [][]int
	for _, row := range rows {
		for _, word := range j.choices[row].Answers {
			prompts, words = append(prompts, j.choices[row].Prompt), append(words, word)
		}
	}
	scores, err := j.generator.LogProbabilities(context.Background(), variants, prompts, words)
	chosen := make([][]int, len(scores))
	for variant, all := range scores {
		for own := range slices.Chunk(all, len(j.summary.Words)) {
			chosen[variant] = append(chosen[variant], slices.Index(own, slices.Max(own)))
		}
	}
	return chosen, err
}

// ownAnswers answers the rows with the present weights, and returns a function that gives the mean cross-entropy of
// those answers' tokens under the weights of the moment. That shows what a move does even where no reward changes.
func (j *judge) ownAnswers(rows []int) (losses func() ([]float64, error), err error) {
	prompts, answers := make([][]int, len(rows)), make([][]int, len(rows))
	if j.reward.writes() {
		written, err := j.write(nil, rows, false)
		if err != nil {
			return nil, err
		}
		for i, c := range written[0] {
			if prompts[i], answers[i] = j.prompts[rows[i]].Tokens, c.Tokens; !c.CutOff {
				answers[i] = append(c.Tokens, c.End)
			}
		}
	} else {
		chosen, err := j.choose(nil, rows)
		if err != nil {
			return nil, err
		}
		for i, word := range chosen[0] {
			prompts[i], answers[i] = j.choices[rows[i]].Prompt, j.choices[rows[i]].Answers[word]
		}
	}
	return func() ([]float64, error) {
		sums, err := j.generator.LogProbabilities(context.Background(), nil, prompts, answers)
		means, err := eachAnswer(sums, err, func(i int, sum float64) (float64, error) { return -sum / float64(len(answers[i])), nil })
		return slices.Concat(means...), err
	}, nil
}

// flatness counts the steps in a row whose probes all had the same rewards.
type flatness struct {
	seed             uint64    // of the step at hand
	first            []float64 // its first probe's rewards
	compared, differ bool
	steps            int
}

const flatSteps = 10

// observe takes the rewards of some probes of a step. It returns true once for each stretch of flatSteps or more.
func (f *flatness) observe(seed uint64, rewards [][]float64) (flat bool) {
	if seed == 0 { // a validation
		return false
	}
	if seed != f.seed {
		if f.steps++; f.differ || !f.compared {
			f.steps = 0
		}
		*f, rewards, flat = flatness{seed: seed, first: rewards[0], steps: f.steps}, rewards[1:], f.steps == flatSteps
	}
	for _, own := range rewards {
		f.compared, f.differ = true, f.differ || !slices.Equal(own, f.first)
	}
	return flat
}
