// Package flat shows a solver the caller's list of weights as one vector.
package flat

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// Weights is the caller's list of weights, seen as one flat vector.
type Weights[T vector.Float] struct {
	Steps int     // successful steps so far
	Scale float64 // s: the root mean square of the starting weights, never 0
	sizes []int   // elements in each part
	Dim   int     // the sum of sizes

	Device *vector.Device[T] // of the parts and of every vector; nil for the CPU
	remote[T]

	listed []int // the part of each entry of the list, repeats included
	Parts  []Part[T]
}

// A Part is one weight, and is valid for one step.
type Part[T vector.Float] struct {
	Data   vector.Vector[T] // Memory itself on the CPU. On a GPU it is a copy.
	Memory []T              // the caller's
	Offset int              // in the flat vector
	Lookup                  // set by Gradient, or by an evaluator

	lookups    lookups
	account    account
	Weight     gorgonia.ValueGrad
	identity   any
	index      int  // in the caller's list
	noGradient bool // asking Gorgonia again would allocate an error
}

// Of returns this part's share of a flat vector.
func (p *Part[T]) Of(flat vector.Vector[T]) vector.Vector[T] {
	return flat.Slice(p.Offset, p.Data.Len())
}

// String names the weight for a message.
func (p *Part[T]) String() string {
	if named, ok := p.Weight.(gorgonia.Namer); ok {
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
	if IsNil(w) {
		return nil
	}
	if v := w.Value(); reflect.ValueOf(v).Kind() == reflect.Pointer {
		return v
	}
	return nil
}

// isSame reports whether w has this weight's identity.
func (p *Part[T]) isSame(w gorgonia.ValueGrad) bool {
	if node, ok := w.(*gorgonia.Node); ok { // much faster than comparing interfaces
		own, _ := p.identity.(*gorgonia.Node)
		return node == own
	}
	return identity(w) == p.identity
}

// is reports whether w is this weight: the same node, or one over the same tensor.
func (p *Part[T]) is(w gorgonia.ValueGrad) bool {
	if IsNil(w) {
		return false
	}
	if p.isSame(w) {
		return true
	}
	// Let may have given both graphs a new tensor since the last step.
	memory := unsafe.SliceData(dense.Memory[T](w.Value()))
	return memory != nil && (memory == unsafe.SliceData(p.Memory) || memory == unsafe.SliceData(dense.Memory[T](p.Weight.Value())))
}

// Bind finds the memory of each weight, which Let may have replaced since the last step.
func (w *Weights[T]) Bind(model []gorgonia.ValueGrad) error {
	if w.listed == nil {
		return w.adopt(model)
	}
	if len(model) != len(w.listed) {
		return errOtherWeights
	}
	for i, weight := range model {
		p := &w.Parts[w.listed[i]]
		if !p.is(weight) || i != p.index && identity(weight) != identity(model[p.index]) {
			return errOtherWeights
		}
	}
	for i := range w.Parts {
		p := &w.Parts[i]
		data, err := dense.Writable[T](model[p.index].Value())
		if err != nil {
			return fmt.Errorf("%v %w", p, err)
		}
		if len(data) != w.sizes[i] {
			return fmt.Errorf("%v has %d elements, and had %d at the last step", p, len(data), w.sizes[i])
		}
		if !p.isSame(model[p.index]) {
			p.identity, p.noGradient = identity(model[p.index]), false
		}
		p.Weight, p.Memory, p.Data = model[p.index], data, vector.Of(data)
	}
	if w.Device != nil {
		return w.upload()
	}
	return nil
}

// adopt takes the list of the first step, or of the first after a checkpoint was loaded.
func (w *Weights[T]) adopt(model []gorgonia.ValueGrad) error {
	var (
		listed []int
		parts  []Part[T]
		sizes  []int
		dim    int
	)
	seen := make(map[any]int, len(model))
	for i, weight := range model {
		if IsNil(weight) {
			return fmt.Errorf("weight %d is nil", i)
		}
		p := Part[T]{Weight: weight, identity: identity(weight), index: i, Offset: dim}
		var err error
		if p.Memory, err = dense.Writable[T](weight.Value()); err != nil {
			return fmt.Errorf("%v %w", &p, err)
		}
		if _, ok := seen[p.identity]; !ok {
			seen[p.identity] = len(parts)
			p.Data = vector.Of(p.Memory)
			parts, sizes, dim = append(parts, p), append(sizes, p.Data.Len()), dim+p.Data.Len()
		}
		listed = append(listed, seen[p.identity])
	}
	if w.Steps > 0 && !slices.Equal(sizes, w.sizes) {
		return fmt.Errorf("the weights have sizes %v, but the checkpoint is for %v", sizes, w.sizes)
	}
	w.listed, w.Parts, w.sizes, w.Dim = listed, parts, sizes, dim
	if w.open(); w.Device != nil {
		if err := w.upload(); err != nil {
			return err
		}
	}
	if w.Steps == 0 {
		w.Scale = StartingScale(w.SumSquares(), dim)
		if !check.Finite(w.Scale) {
			return fmt.Errorf("a starting weight is %w", check.ErrNotFinite)
		}
	}
	return nil
}

// StartingScale is the root mean square of dim weights. Zeros tell nothing, so
// they count as a vector of length 1, as the usual initialisers would make it.
func StartingScale(sumSquares float64, dim int) float64 {
	if sumSquares == 0 {
		sumSquares = 1
	}
	return math.Sqrt(sumSquares / float64(dim))
}

// SumSquares is the squared norm of all weights.
func (w *Weights[T]) SumSquares() float64 {
	var sum float64
	runs := w.runs()
	for i := range runs {
		sum += runs[i].Data.SumSquares()
	}
	return sum
}

// Gather copies the weights into a flat vector.
func (w *Weights[T]) Gather(flat vector.Vector[T]) {
	runs := w.runs()
	for i := range runs {
		runs[i].Of(flat).Copy(runs[i].Data)
	}
}

// Scatter sets the weights from a flat vector.
func (w *Weights[T]) Scatter(flat vector.Vector[T]) {
	runs := w.runs()
	for i := range runs {
		runs[i].Data.Copy(runs[i].Of(flat))
	}
}

// Vector returns v, or a flat vector of zeros if v is empty.
func (w *Weights[T]) Vector(v vector.Vector[T]) vector.Vector[T] {
	if v.Len() == 0 {
		return vector.New(w.Device, w.Dim)
	}
	return v
}

// Finish ends a step. If it succeeded, that counts it and clears the gradients.
func (w *Weights[T]) Finish(succeeded bool) {
	if !succeeded {
		return
	}
	if w.Steps++; w.lent {
		return // its gradient is the wrapper's
	}
	for i := range w.Parts {
		p := &w.Parts[i]
		if node, ok := p.Weight.(*gorgonia.Node); ok && p.noGradient && node.Deriv() == nil {
			continue
		}
		p.noGradient = !ClearGradient(p.Weight)
	}
}

// Fields lists what a checkpoint holds.
func (w *Weights[T]) Fields(c *checkpoint.Codec) {
	c.Int(&w.Steps)
	c.Float(&w.Scale)
	checkpoint.List(c, &w.sizes, c.Int)
	w.Dim = 0
	for _, size := range w.sizes {
		w.Dim += size
	}
	w.open()
	c.Dim, c.Device = w.Dim, w.Device
	c.Require(w.Steps > 0 && w.Dim > 0)
}

// Displace sets dst to the weights plus a multiple of the flat vector v, which may be dst.
func (w *Weights[T]) Displace(dst vector.Vector[T], factor float64, v vector.Vector[T]) {
	runs := w.runs()
	for i := range runs {
		p := &runs[i]
		p.Of(dst).AddScaled(p.Data, T(factor), p.Of(v))
	}
}

// Perturb sets the flat vector dst to the weights plus radius times normal noise.
func (w *Weights[T]) Perturb(dst vector.Vector[T], radius float64, seed uint64) {
	runs := w.runs()
	for i := range runs {
		p := &runs[i]
		p.Of(dst).Perturb(p.Data, T(radius), seed, uint64(p.Offset))
	}
}

// DecayLength bounds the length of decay·w for check.Update. While rate·decay is at
// most 1 the decay only shrinks the weights, and there is no need to measure them.
func (w *Weights[T]) DecayLength(rate, decay float64) float64 {
	if rate*decay <= 1 {
		return decay
	}
	return decay * max(1, math.Sqrt(w.SumSquares()))
}

// Index returns the part that is the node's weight or stands in for it, or −1.
func (w *Weights[T]) Index(node *gorgonia.Node) int {
	memory := unsafe.SliceData(dense.Memory[T](node.Value()))
	return slices.IndexFunc(w.Parts, func(p Part[T]) bool {
		weight := p.Weight
		if c, ok := weight.(*standIn[T]); ok {
			weight = c.original
		}
		return NodeOf(weight) == node || memory != nil && memory == unsafe.SliceData(dense.Memory[T](weight.Value()))
	})
}

// Tensors is the number of parts, which is known from a checkpoint before any is bound.
func (w *Weights[T]) Tensors() int { return len(w.sizes) }

// ScatterTo is Scatter into any list of weights of the same sizes. It does not change w.
func (w *Weights[T]) ScatterTo(model []gorgonia.ValueGrad, flat vector.Vector[T]) error {
	if err := w.Place.Sync(); err != nil {
		return err
	}
	to := Weights[T]{Steps: w.Steps, sizes: w.sizes}
	if err := to.adopt(model); err != nil {
		return err
	}
	to.Scatter(vector.Of(flat.Elements(new([]T))))
	return nil
}
