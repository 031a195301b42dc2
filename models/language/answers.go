package language

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/layers"
)

// An Example is a prompt with the one answer that should follow it, or with several to choose from.
type Example struct {
	Prompt  []int
	Answers [][]int
	Right   int // the index of the right answer
	// Given, if not nil, has a place for each token of a lone answer. It is true for those that are read but have no loss,
	// such as the user's turns between the assistant's.
	Given []bool
	// Weight multiplies the loss of a lone answer. The default is 1.
	Weight float64
}

// Length returns the tokens that an example takes in a batch. The prompt is there once, and then each answer
// but for its last token, which is only predicted.
func (e Example) Length() int { return len(e.Prompt) + e.later() }

// Scored returns the number of an example's positions whose next token is wanted.
func (e Example) Scored() int {
	n := 1 + e.later()
	for _, given := range e.Given {
		if given {
			n--
		}
	}
	return n
}

// later counts the answers' tokens after their first.
func (e Example) later() (n int) {
	for _, answer := range e.Answers {
		n += len(answer) - 1
	}
	return n
}

// Answers builds a model for package train, and returns it with each set of examples as its data.
// Every example must have the same number of answers.
//
// With one answer, a sample's loss is the mean cross-entropy of its tokens, times its Weight. With several, Output has each answer's
// log-probability, up to a constant for the row, and the loss is the cross-entropy of the choice among them.
// The whole vocabulary is scored only where it must be: for a choice, only after an answer's first token.
// Training keeps near the memory of inference, by splitting a batch and recomputing activations where it must.
func (m *Model) Answers(batch int, sets ...[]Example) (*models.Model, []datasets.Fields, error) {
	all := slices.Concat(sets...)
	if len(all) == 0 {
		return nil, nil, errors.New("language: there are no examples")
	}
	t := answerTask{Model: m, answers: len(all[0].Answers)}
	for i, e := range all {
		if err := t.note(e); err != nil {
			return nil, nil, fmt.Errorf("language: example %d: %w", i, err)
		}
	}
	data := make([]datasets.Fields, len(sets))
	for i, set := range sets {
		data[i] = t.fields(set)
	}
	model, err := t.model(batch, all[0].Length())
	return model, data, err
}

type answerTask struct {
	*Model
	answers int
	later   []int // by length, the most of any example
	weighed bool  // some example has a Weight
}

func (t *answerTask) note(e Example) error {
	switch {
	case len(e.Answers) != t.answers:
		return fmt.Errorf("it has %d answers, and the first has %d", len(e.Answers), t.answers)
	case e.Right < 0 || e.Right >= t.answers:
		return fmt.Errorf("it has %d answers, and the right one is %d", t.answers, e.Right)
	case len(e.Prompt) == 0 || slices.ContainsFunc(e.Answers, func(answer []int) bool { return len(answer) == 0 }):
		return errors.New("its prompt or an answer is empty")
	case e.Given != nil && (t.answers > 1 || len(e.Given) != len(e.Answers[0]) || e.Given[0]):
		return errors.New("its Given must be as long as its one answer, whose first token cannot be given")
	case e.Length() > t.context:
		return fmt.Errorf("it has %d tokens, and the model takes %d", e.Length(), t.context)
	}
	t.weighed = t.weighed || e.Weight != 0
	t.later = append(t.later, make([]int, max(0, e.Length()+1-len(t.later)))...)
	t.later[e.Length()] = max(t.later[e.Length()], e.Scored()-1)
	return errors.Join(t.checkTokens(e.Prompt), t.checkTokens(slices.Concat(e.Answers...)))
}

// branched reports whether the answers of a choice need tokens of their own, which must not see each other.
func (t *answerTask) branched() bool { return t.answers > 1 && slices.Max(t.later) > 0 }

// A packedRow has a number for each token of an example. Zeros pad it.
type packedRow struct {
	tokens, positions []int
	places            []int // from 1 for the tokens whose results are wanted, which are the last of the prompt and all after it that precede no given token
	branches          []int // 0 in the prompt, and from 1 in the answers
	next              []int // the token that should follow
}

func pack(e Example) packedRow {
	n := len(e.Prompt)
	r := packedRow{slices.Clone(e.Prompt), make([]int, n), make([]int, n), make([]int, n), make([]int, n)}
	for i := range r.positions {
		r.positions[i] = i
	}
	r.places[n-1], r.next[n-1] = 1, e.Answers[0][0]
	scored := 1
	for branch, answer := range e.Answers {
		for i, next := range answer[1:] {
			place := 0
			if e.Given == nil || !e.Given[i+1] {
				scored++
				place = scored
			}
			r.tokens, r.positions, r.next = append(r.tokens, answer[i]), append(r.positions, n+i), append(r.next, next)
			r.places, r.branches = append(r.places, place), append(r.branches, branch+1)
		}
	}
	return r
}

func (t *answerTask) fields(set []Example) datasets.Fields {
	var tokens, positions, places, branches, next datasets.Sequences[int]
	firsts, right := make(datasets.Vectors[int], len(set)), make(datasets.Values[int], len(set))
	weights := make(datasets.Values[float64], len(set))
	for i, e := range set {
		r := pack(e)
		weights[i] = cmp.Or(e.Weight, 1)
		tokens, positions, places = append(tokens, r.tokens), append(positions, r.positions), append(places, r.places)
		branches, next, right[i] = append(branches, r.branches), append(next, r.next), e.Right
		for _, answer := range e.Answers {
			firsts[i] = append(firsts[i], answer[0])
		}
	}
	switch {
	case t.answers == 1 && t.weighed:
		return datasets.Fields{"tokens": tokens, "places": places, "next": next, "weight": weights}
	case t.answers == 1:
		return datasets.Fields{"tokens": tokens, "places": places, "next": next}
	case !t.branched():
		return datasets.Fields{"tokens": tokens, "places": places, "firsts": firsts, "right": right}
	}
	return datasets.Fields{"tokens": tokens, "places": places, "firsts": firsts, "right": right, "positions": positions, "branches": branches, "next": next}
}

func (t *answerTask) model(batch, length int) (*models.Model, error) {
	return t.build(batch, length, func(n *network) *models.Model {
		places := n.Variable("places", tensor.Float32, batch, length)
		// The Mask lets rows of different lengths share a batch. No place is in the padding, so nothing reads it.
		model := &models.Model{Inputs: gorgonia.Nodes{n.tokens, places}, Mask: n.Variable("mask", tensor.Float32, batch, length), Resize: t.model}
		model.MostRows = t.mostRows
		graph.LimitActivations(n.Graph, int64(t.activationLimit()))
		later := t.mostLater(length)
		n.causalOrder()
		n.selected = n.oneHot(places, 1, 1+later)
		if t.answers == 1 {
			t.addCompletion(n, model)
		} else {
			t.addChoice(n, model, later)
		}
		return model
	})
}

// mostLater returns the most later positions that a row of up to some length scores.
func (t *answerTask) mostLater(length int) int {
	return slices.Max(t.later[:min(length+1, len(t.later))])
}

// leastPiece is the number of tokens below which products are slow. Recomputing costs less than such small pieces.
const leastPiece = 128

func (t *answerTask) mostRows(length int, backward bool) int {
	row := t.workingBytes(length)
	if backward {
		row = t.savedBytes(length, t.mostLater(length)+1)
	}
	return max(int(t.activationLimit()/row), (leastPiece+length-1)/length)
}

func (t *answerTask) addCompletion(n *network, model *models.Model) {
	model.Target = n.Variable("next", tensor.Int, n.batch, n.length)
	losses := n.tokenLosses(n.hidden(), n.selected, model.Target)
	model.Loss = n.Div(n.sumRows(losses, n.batch), n.sumRows(n.selected, n.batch))
	if t.weighed {
		weight := n.Variable("weight", tensor.Float32, n.batch)
		model.Inputs, model.Loss = append(model.Inputs, weight), n.Mul(model.Loss, weight)
	}
}

func (t *answerTask) addChoice(n *network, model *models.Model, later int) {
	firsts := n.Variable("firsts", tensor.Int, n.batch, t.answers)
	model.Inputs, model.Target = append(model.Inputs, firsts), n.Variable("right", tensor.Int, n.batch)
	var branches, next node
	if t.branched() {
		branches, next = n.Variable("branches", tensor.Float32, n.batch, n.length), n.Variable("next", tensor.Int, n.batch, n.length)
		n.positions = n.Variable("positions", tensor.Int, n.batch, n.length)
		model.Inputs = append(model.Inputs, n.positions, branches, next)
		own, keys := n.broadcast(branches, 2, n.batch, n.length, n.length), n.broadcast(branches, 1, n.batch, n.length, n.length)
		// A key is in the prompt or in the token's own answer exactly where key·(key − own) is 0.
		n.mask = n.Mul(n.mask, n.Compare(n.Mul(keys, n.Sub(keys, own)), gorgonia.Eq, n.Scalar(0)))
	}
	hidden := n.byRow(n.hidden())
	// All first tokens follow the same position, so their softmax has one divisor, which a choice does not need.
	scores := n.BatchedMatMul(n.embedding(n.outputTable(), firsts), n.Transpose(n.places(hidden, 0, 1), 0, 2, 1))
	if later > 0 {
		selected := n.places(n.selected, 1, 1+later)
		losses := n.tokenLosses(n.byToken(n.places(hidden, 1, 1+later)), selected, next)
		owners := n.BatchedMatMul(n.oneHot(branches, 1, t.answers), n.Transpose(selected, 0, 2, 1))
		scores = n.Sub(scores, n.BatchedMatMul(owners, n.View(losses, n.batch, later, 1)))
	}
	model.Output = n.View(scores, n.batch, t.answers)
	model.Loss = n.Do(func() (node, error) { return layers.CrossEntropy(model.Output, model.Target, nil) })
}

// tokenLosses returns −log p of the next token after each selected one, or 0 for a place that is not used.
// It takes that token's logit from its own row of the output layer, which spares a one-hot row as wide as the vocabulary.
func (n *network) tokenLosses(hidden, selected, next node) node {
	if n.Err != nil {
		return nil
	}
	rows := hidden.Shape()[0]
	own := n.sumRows(n.Mul(hidden, n.byToken(n.BatchedMatMul(selected, n.embedding(n.outputTable(), next)))), rows)
	return n.Mul(n.Sub(n.logPartition(hidden), own), n.sumRows(selected, rows))
}

// logitRows is the most positions whose logits are in one node. They are the widest values of all.
const logitRows = 128

// logPartition returns log Σ exp of the logits of each row of hidden.
func (n *network) logPartition(hidden node) node {
	of := func(rows node) node {
		logits := n.logits(rows)
		return n.Do(func() (node, error) { return layers.LogSumExp(logits, 1) })
	}
	rows := hidden.Shape()[0]
	if rows <= logitRows {
		return of(hidden)
	}
	parts := make([]node, (rows+logitRows-1)/logitRows)
	for i := range parts {
		// A lookup, since Gorgonia merges slices whose bounds are a multiple of 256 apart.
		places := make([]int, rows*(i+1)/len(parts)-rows*i/len(parts))
		for j := range places {
			places[j] = rows*i/len(parts) + j
		}
		parts[i] = of(n.embedding(hidden, n.Bind(fmt.Sprint("logit rows ", i, " of ", rows), newTensor(places, len(places)))))
	}
	return n.Concat(0, parts...)
}
