package solvers

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"gorgonia.org/gorgonia"
)

// weights is the caller's list of weights, seen as one flat vector.
type weights[T kernel.Float] struct {
	steps int     // successful steps so far
	scale float64 // s: the root mean square of the starting weights, never 0
	sizes []int   // elements in each part
	dim   int     // their sum

	listed []int // the part of each entry of the list, repeats included
	parts  []part[T]
}

// A part is one weight. data is its own memory, and is valid for one step.
type part[T kernel.Float] struct {
	data   []T
	offset int // in the flat vector

	weight     gorgonia.ValueGrad
	identity   any
	index      int  // in the caller's list
	noGradient bool // asking Gorgonia again would allocate an error
}

// of returns this part's share of a flat vector.
func (p *part[T]) of(flat []T) []T { return flat[p.offset : p.offset+len(p.data)] }

func (p *part[T]) String() string {
	if named, ok := p.weight.(gorgonia.Namer); ok {
		return fmt.Sprintf("weight %q", named.Name())
	}
	return fmt.Sprintf("weight %d", p.index)
}

var errOtherWeights = errors.New("the list of weights differs from the last step's; pass the same nodes, or nodes over the same tensors, in the same order, or make a new solver")

// identity tells weights apart: nodes by address, and anything else by the
// value it holds, since a caller may wrap a value anew for each step.
func identity(w gorgonia.ValueGrad) any {
	if node, ok := w.(*gorgonia.Node); ok {
		return node
	}
	if isNil(w) {
		return nil
	}
	if v := w.Value(); reflect.ValueOf(v).Kind() == reflect.Pointer {
		return v
	}
	return nil
}

// is reports whether w is this weight: the same node, or one over the same tensor.
func (p *part[T]) is(w gorgonia.ValueGrad) bool {
	if isNil(w) {
		return false
	}
	if identity(w) == p.identity {
		return true
	}
	// Let may have given both graphs a new tensor since the last step.
	memory := unsafe.SliceData(dense.Memory[T](w.Value()))
	return memory != nil && (memory == unsafe.SliceData(p.data) || memory == unsafe.SliceData(dense.Memory[T](p.weight.Value())))
}

// bind finds the memory of each weight, which Let may have replaced since the last step.
func (w *weights[T]) bind(model []gorgonia.ValueGrad) error {
	if w.listed == nil {
		return w.adopt(model)
	}
	if len(model) != len(w.listed) {
		return errOtherWeights
	}
	for i, weight := range model {
		p := &w.parts[w.listed[i]]
		if !p.is(weight) || identity(weight) != identity(model[p.index]) {
			return errOtherWeights
		}
	}
	for i := range w.parts {
		p := &w.parts[i]
		data, err := dense.Writable[T](model[p.index].Value())
		if err != nil {
			return fmt.Errorf("%v %w", p, err)
		}
		if len(data) != w.sizes[i] {
			return fmt.Errorf("%v has %d elements, and had %d at the last step", p, len(data), w.sizes[i])
		}
		if id := identity(model[p.index]); id != p.identity {
			p.identity, p.noGradient = id, false
		}
		p.weight, p.data = model[p.index], data
	}
	return nil
}

// adopt takes the list of the first step, or of the first after a checkpoint was loaded.
func (w *weights[T]) adopt(model []gorgonia.ValueGrad) error {
	var (
		listed []int
		parts  []part[T]
		sizes  []int
		dim    int
	)
	seen := make(map[any]int, len(model))
	for i, weight := range model {
		if isNil(weight) {
			return fmt.Errorf("weight %d is nil", i)
		}
		p := part[T]{weight: weight, identity: identity(weight), index: i, offset: dim}
		var err error
		if p.data, err = dense.Writable[T](weight.Value()); err != nil {
			return fmt.Errorf("%v %w", &p, err)
		}
		if _, ok := seen[p.identity]; !ok {
			seen[p.identity] = len(parts)
			parts, sizes, dim = append(parts, p), append(sizes, len(p.data)), dim+len(p.data)
		}
		listed = append(listed, seen[p.identity])
	}
	if w.steps > 0 && !slices.Equal(sizes, w.sizes) {
		return fmt.Errorf("the weights have sizes %v, but the checkpoint is for %v", sizes, w.sizes)
	}
	w.listed, w.parts, w.sizes, w.dim = listed, parts, sizes, dim
	if w.steps == 0 {
		w.scale = startingScale(w.sumSquares(), dim)
		if !finite(w.scale) {
			return fmt.Errorf("a starting weight is %w", ErrNotFinite)
		}
	}
	return nil
}

// startingScale is the root mean square of dim weights. Zeros tell nothing, so
// they count as a vector of length 1, as the usual initialisers would make it.
func startingScale(sumSquares float64, dim int) float64 {
	if sumSquares == 0 {
		sumSquares = 1
	}
	return math.Sqrt(sumSquares / float64(dim))
}

func (w *weights[T]) sumSquares() float64 {
	var sum float64
	for i := range w.parts {
		sum += kernel.SumSquares(w.parts[i].data)
	}
	return sum
}

// gather copies the weights into a flat vector.
func (w *weights[T]) gather(flat []T) {
	for i := range w.parts {
		copy(w.parts[i].of(flat), w.parts[i].data)
	}
}

// scatter sets the weights from a flat vector.
func (w *weights[T]) scatter(flat []T) {
	for i := range w.parts {
		copy(w.parts[i].data, w.parts[i].of(flat))
	}
}

// vector returns v, or a flat vector of zeros if v is empty.
func (w *weights[T]) vector(v []T) []T {
	if len(v) == 0 {
		return make([]T, w.dim)
	}
	return v
}

func (w *weights[T]) finish(succeeded bool) {
	if !succeeded {
		return
	}
	w.steps++
	for i := range w.parts {
		p := &w.parts[i]
		if node, ok := p.weight.(*gorgonia.Node); ok && p.noGradient && node.Deriv() == nil {
			continue
		}
		p.noGradient = !clearGradient(p.weight)
	}
}

func (w *weights[T]) fields(c *codec) {
	c.int(&w.steps)
	c.float(&w.scale)
	list(c, &w.sizes, c.int)
	w.dim = 0
	for _, size := range w.sizes {
		w.dim += size
	}
	c.dim = w.dim
	c.require(w.steps > 0 && w.dim > 0)
}

// displace sets dst to the weights plus a multiple of the flat vector v, which may be dst.
func (w *weights[T]) displace(dst []T, factor float64, v []T) {
	for i := range w.parts {
		p := &w.parts[i]
		kernel.AddScaled(p.of(dst), p.data, T(factor), p.of(v))
	}
}

// perturb sets the flat vector dst to the weights plus radius times normal noise.
func (w *weights[T]) perturb(dst []T, radius float64, seed uint64) {
	for i := range w.parts {
		p := &w.parts[i]
		random.Perturb(p.of(dst), p.data, T(radius), seed, uint64(p.offset))
	}
}

// applyMomentum updates the i-th weight from grad(i). It makes the flat velocity only if there is momentum.
func (w *weights[T]) applyMomentum(velocity *[]T, grad func(i int) []T, step kernel.MomentumStep[T]) {
	for i := range w.parts {
		p := &w.parts[i]
		var own []T
		if step.Momentum > 0 {
			*velocity = w.vector(*velocity)
			own = p.of(*velocity)
		}
		kernel.Momentum(p.data, own, grad(i), step)
	}
}

// decayLength bounds the length of decay·w for checkUpdate. While rate·decay is at
// most 1 the decay only shrinks the weights, and there is no need to measure them.
func (w *weights[T]) decayLength(rate, decay float64) float64 {
	if rate*decay <= 1 {
		return decay
	}
	return decay * max(1, math.Sqrt(w.sumSquares()))
}
