package compiler

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A Goal is what a Loss computes.
type Goal int

// The goals. All but the last also give the losses.
const (
	LossesOnly      Goal = iota
	Gradient             // for any coefficients
	SampleGradients      // a row a sample
	SampleNorms          // the norms of those rows
	BatchStatistics      // only what MoveStatistics needs
)

// ErrSamplesInteract says that one backward pass cannot give each sample's gradient.
var ErrSamplesInteract = errors.New("the samples' gradients cannot be told apart in one pass")

// A Loss is a compiled loss node, as a function of a flat vector of weights.
type Loss[T Float] struct {
	*Program[T]
	Losses  []T // one a sample
	Penalty []T // one: the part common to the losses
	Output  []T // the node's own elements

	weights      []binding[T]
	coefficients *[]T
	results      []*[]T // the slots of the backward phase
}

// CompileLoss compiles a loss node for a goal. The weights must be distinct inputs.
func CompileLoss[T Float](loss *gorgonia.Node, weights gorgonia.Nodes, goal Goal, config Config) (_ *Loss[T], err error) {
	defer recovered(&err, "cannot compile the loss")
	if err := checkLoss[T](loss, weights); err != nil {
		return nil, err
	}
	b := newBuilder(dense.Dtype[T](), config.Evaluation)
	output := b.lower(loss, b.lowered)
	s := b.split(loss, weights)
	losses, common := b.losses(s)

	var forward []*slot
	if goal != BatchStatistics {
		forward = []*slot{b.store("losses", losses, Forward), b.store("output", output, Forward)}
		if common != nil {
			forward = append(forward, b.store("penalty", common, Forward))
		}
	}
	c := b.input("coefficients", []int{s.samples})
	coefficients := c.slot
	var backward []*slot
	if goal != LossesOnly && goal != BatchStatistics {
		gradients, err := b.derive(loss, b.seeds(s, c), weights)
		if err != nil {
			return nil, err
		}
		for i, g := range gradients {
			backward = append(backward, b.store("∂"+weights[i].Name(), g, Backward))
		}
	}
	optimize[T](&b.code)
	if goal == SampleGradients || goal == SampleNorms {
		if backward = b.storeBySample(c, goal); backward == nil {
			return nil, ErrSamplesInteract
		}
		optimize[T](&b.code)
	}

	for _, w := range weights {
		b.lowered[w].slot.node = nil // Start binds these itself
	}
	l := &Loss[T]{Program: generate[T](b, config.Pool), Penalty: make([]T, 1)}
	for i, out := range []*[]T{&l.Losses, &l.Output, &l.Penalty}[:len(forward)] {
		*out = l.own(forward[i], []int{s.samples, product(loss.Shape()), 1}[i])
	}
	for _, w := range weights {
		l.weights = append(l.weights, binding[T]{node: w, size: product(w.Shape()), slot: &l.slots[b.lowered[w].slot.index]})
	}
	for _, s := range backward {
		l.results = append(l.results, &l.slots[s.index])
	}
	l.coefficients = &l.slots[coefficients.index]
	return l, nil
}

func checkLoss[T Float](loss *gorgonia.Node, weights gorgonia.Nodes) error {
	if loss.Dtype() != dense.Dtype[T]() {
		return fmt.Errorf("the loss is %v, want %v", loss.Dtype(), dense.Dtype[T]())
	}
	used := map[*gorgonia.Node]bool{loss: true}
	for _, n := range slices.Backward(ancestry(loss)) {
		for i, operand := range operands(n) {
			used[operand] = used[operand] || used[n] && readsElements(n, i)
		}
	}
	for _, w := range weights {
		switch {
		case !w.IsVar():
			return fmt.Errorf("weight %q is the result of an op, not an input", w.Name())
		case w.Dtype() != dense.Dtype[T]():
			return fmt.Errorf("weight %q is %v, but the loss is %v", w.Name(), w.Dtype(), dense.Dtype[T]())
		case !used[w]:
			return fmt.Errorf("the loss does not use weight %q; leave it out of the list", w.Name())
		}
	}
	return nil
}

// storeBySample replaces the stores of the gradients by stores of their rows or
// norms. It returns the new slots, or nil if the samples interact.
func (b *builder) storeBySample(coefficients *value, goal Goal) (slots []*slot) {
	var gradients []view
	var names []string
	dim := 0
	b.values = slices.DeleteFunc(b.values, func(v *value) bool {
		if v.op != opStore || v.phase != Backward {
			return false
		}
		gradients, names, dim = append(gradients, v.args[0]), append(names, v.slot.name), dim+v.size()
		return true
	})
	samples := coefficients.size()
	if samples == 1 {
		return nil // one pass either way
	}
	var squares *value
	for i, rows := range separateSamples(&b.code, coefficients, gradients) {
		if goal == SampleNorms {
			squares = b.add(squares, b.squaredNorms(rows))
			continue
		}
		s := b.store(names[i], b.copy(b.copy(rows).as(samples, gradients[i].size())), Backward)
		s.pitch = dim
		slots = append(slots, s)
	}
	if squares != nil {
		return []*slot{b.store("norms", b.unary(kernel.Sqrt, squares), Backward)}
	}
	return slots
}

// Start runs the forward phase at w or, if that is nil, at the weights' own values.
func (l *Loss[T]) Start(w []T, seed uint64) error {
	at := 0
	for i := range l.weights {
		weight := &l.weights[i]
		if w != nil {
			*weight.slot = w[at : at+weight.size]
			at += weight.size
		} else if err := weight.bind(l.owned); err != nil {
			return err
		}
	}
	return l.Program.Start(seed)
}

// Finish runs the backward phase into dst. Only the Gradient goal reads c.
func (l *Loss[T]) Finish(dst, c []T) error {
	*l.coefficients = c
	at := 0
	for i, result := range l.results {
		*result = dst[at:]
		at += l.weights[i].size
	}
	return l.run(Backward)
}
