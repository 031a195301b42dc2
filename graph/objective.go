package graph

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/graph/internal/program"
	"github.com/basinopt/basin/internal/exclusive"
	"github.com/basinopt/basin/internal/tally"
)

// An Objective is a loss node as a function of a flat vector w: the weights in
// order, each row by row. It offers the batch's per-sample losses at any w, and
// then any weighted sum of their gradients. It never changes the weights.
//
// The loss may have shape (J) or (J, …), where a sample's loss is the mean of its
// row. Or it may be a scalar cost: the Objective looks through a final Mean or Sum,
// signs, constant factors and added penalties, to losses whose mean is that cost.
// Any other scalar is a batch of one.
type Objective[T Float] struct {
	loss    *gorgonia.Node
	weights gorgonia.Nodes
	config  program.Config
	dim     int
	passes  *tally.Passes
	guard   lower.TapeGuard[T]
	latch   exclusive.Latch
	samples int

	main     *program.Loss[T] // gains a backward pass when one is first needed
	goal     program.Goal     // of main
	others   map[program.Goal]*program.Loss[T]
	groups   []*program.Loss[T] // for several probes at once
	probed   []T                // their losses
	seed     uint64
	saved    []T // BatchNorm's statistics at the last Commit
	last     point[T]
	haveLast bool
	held     bool // between Hold and Release
	pieces   pieces[T]
}

// A point is where Losses was called.
type point[T Float] struct {
	w    []T
	seed uint64
}

// NewObjective compiles a loss. A weight listed twice counts once, and one that
// the loss does not use is an error. The graph needs no call of Grad.
func NewObjective[T Float](loss *gorgonia.Node, weights gorgonia.Nodes, opts ...Option) (*Objective[T], error) {
	if loss == nil {
		return nil, errors.New("graph: the loss is nil")
	}
	set, err := configure(opts)
	if err != nil {
		return nil, err
	}
	o := &Objective[T]{loss: loss, config: set.Config, seed: set.seed, passes: tally.Of(loss.Graph())}
	o.latch.Off = set.unguarded
	seen := map[*gorgonia.Node]bool{}
	for i, w := range weights {
		if w == nil {
			return nil, fmt.Errorf("graph: weight %d is nil", i)
		}
		if !seen[w] {
			seen[w] = true
			o.weights = append(o.weights, w)
			o.dim += max(1, w.Shape().TotalSize())
		}
	}
	// If there is no derivative, Gradient will say so.
	if !set.gradients || o.compile(program.Gradient) != nil {
		if err := o.compile(program.LossesOnly); err != nil {
			return nil, err
		}
	}
	warn(loss)
	o.guard, o.saved = lower.NewTapeGuard[T](loss), o.main.Snapshot(nil)
	return o, nil
}

func (o *Objective[T]) compile(goal program.Goal) error {
	compiled, err := program.CompileLoss[T](o.loss, o.weights, goal, o.config)
	if err != nil {
		return wrap(err)
	}
	o.each((*program.Loss[T]).Free)
	o.main, o.goal, o.others, o.groups = compiled, goal, map[program.Goal]*program.Loss[T]{}, nil
	if o.samples != len(compiled.Losses) { // a second goroutine may be reading it, on its way to an error
		o.samples = len(compiled.Losses)
	}
	return nil
}

// other returns the program for a further goal, compiling it on first use. It
// is nil if the samples interact.
func (o *Objective[T]) other(goal program.Goal) (*program.Loss[T], error) {
	compiled, ok := o.others[goal]
	if !ok {
		var err error
		compiled, err = program.CompileLoss[T](o.loss, o.weights, goal, o.config)
		if err != nil && !errors.Is(err, program.ErrSamplesInteract) {
			return nil, wrap(err)
		}
		o.others[goal] = compiled
	}
	return compiled, nil
}

// each visits the programs that are compiled.
func (o *Objective[T]) each(visit func(*program.Loss[T])) {
	if o.main != nil {
		visit(o.main)
	}
	for _, compiled := range o.others {
		if compiled != nil {
			visit(compiled)
		}
	}
	for _, compiled := range o.groups {
		visit(compiled)
	}
}

// Dim returns the number of weights.
func (o *Objective[T]) Dim() int { return o.dim }

// Samples returns the batch size J.
func (o *Objective[T]) Samples() int {
	if split := o.passes.Split.Load(); split != nil {
		return split.Samples
	}
	return o.samples
}

// Draw selects the Dropout masks and the random nodes' draws. They stay the same
// for every call of Losses until the next Draw.
func (o *Objective[T]) Draw(seed uint64) {
	if o.latch.Enter() == nil { // otherwise Losses will say so
		o.seed = seed
		o.latch.Leave()
	}
}

// Losses returns the per-sample losses at w, on the inputs bound now. A nil w
// means the weights' own values. The losses may be NaN or infinite, and the next
// call overwrites them.
//
// Neither w nor the inputs are copied: leave them as they are until the last
// gradient at this point has been taken.
func (o *Objective[T]) Losses(w []T) ([]T, error) {
	if err := o.latch.Enter(); err != nil {
		return nil, wrap(err)
	}
	defer o.latch.Leave()
	return o.losses(w)
}

func (o *Objective[T]) losses(w []T) (losses []T, err error) {
	if err := o.moveTo(w); err != nil {
		return nil, err
	}
	if split := o.passes.Split.Load(); split != nil {
		losses, err = o.splitLosses(split)
	} else {
		losses, err = o.main.Losses, o.main.Start(w, o.seed, o.held)
	}
	if err != nil {
		return nil, wrap(err)
	}
	o.passes.Forward.Add(1)
	o.haveLast = true
	return losses, nil
}

// moveTo prepares for a forward pass at w.
func (o *Objective[T]) moveTo(w []T) error {
	o.last, o.haveLast, o.pieces.atHand = point[T]{w, o.seed}, false, false
	if w != nil && len(w) != o.dim {
		return lengthError("w", len(w), o.dim)
	}
	return o.refresh()
}

// refresh compiles the loss again if its graph has changed.
func (o *Objective[T]) refresh() error {
	if err := o.guard.Check(); err != nil || !o.main.Stale() {
		return wrap(err)
	}
	return o.compile(o.goal)
}

// Penalty returns the part that the last losses have in common: whatever the
// cost adds to its mean over the batch.
func (o *Objective[T]) Penalty() T { return o.main.Penalty[0] }

// Output returns the elements of the loss node itself at the last call of Losses.
// With any node as the loss, such as a layer of logits, it evaluates that node.
func (o *Objective[T]) Output() []T { return o.main.Output }

// Gradient sets dst to Σ c[j]·∇loss[j] at the last call of Losses, in one backward
// pass. With every c[j] = 1/J, that is the gradient of the mean.
func (o *Objective[T]) Gradient(dst, c []T) error {
	return o.alone(func() error { return o.gradient(dst, c, true) })
}

// alone does some work, unless another goroutine is or has been in the way.
func (o *Objective[T]) alone(work func() error) error {
	if err := o.latch.Enter(); err != nil {
		return wrap(err)
	}
	defer o.latch.Leave()
	return work()
}

func (o *Objective[T]) gradient(dst, c []T, zeroRest bool) error {
	if err := o.ready(dst, o.dim); err != nil {
		return err
	}
	if len(c) != o.Samples() {
		return lengthError("c", len(c), o.Samples())
	}
	split := o.passes.Split.Load()
	if o.goal != program.Gradient {
		if err := o.compile(program.Gradient); err != nil {
			return err
		}
		if o.pieces.atHand = false; split == nil {
			if err := o.main.Start(o.last.w, o.last.seed, o.held); err != nil {
				return wrap(err)
			}
		}
	}
	if o.passes.Backward.Add(1); split != nil {
		return wrap(o.splitGradient(split, dst, c, zeroRest))
	}
	return wrap(o.main.Finish(dst, c, zeroRest))
}

func (o *Objective[T]) ready(dst []T, size int) error {
	switch {
	case !o.haveLast:
		return errors.New("graph: a gradient needs a successful call of Losses first")
	case len(dst) != size:
		return lengthError("dst", len(dst), size)
	case size > 0 && len(o.last.w) > 0 && &dst[0] == &o.last.w[0]:
		return errors.New("graph: dst must not be the w given to Losses")
	}
	return nil
}

func lengthError(name string, got, want int) error {
	return fmt.Errorf("graph: %s has length %d, want %d", name, got, want)
}

// Fallbacks names the ops that run through their Do method, at about the speed
// of a tape.
func (o *Objective[T]) Fallbacks() []string { return o.main.Fallbacks() }

// CallsLossFunc reports whether the loss has a node of [LossFunc] or [GroupLossFunc].
func (o *Objective[T]) CallsLossFunc() bool { return lower.CallsFunc(o.loss) }

// Dump lists the compiled instructions, for people to read. Its form may change.
// The backward pass is there once a gradient has been taken.
func (o *Objective[T]) Dump() string { return o.main.Dump() }
