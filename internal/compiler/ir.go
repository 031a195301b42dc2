package compiler

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/kernel"
)

type opcode string

const (
	opInput    opcode = "input"    // the contents of a slot
	opConst    opcode = "const"    // data
	opStore    opcode = "store"    // writes its operand to a slot; the only effect
	opCopy     opcode = "copy"     // makes a view dense
	opAssemble opcode = "assemble" // writes each operand to its place, and zeros elsewhere
	opUnary    opcode = "unary"
	opBinary   opcode = "binary"
	opSum      opcode = "sum"     // (outer, n, inner) → (outer, inner)
	opMax      opcode = "max"     // likewise
	opProduct  opcode = "product" // (batch, m, k) · (batch, k, n)
	opRandom   opcode = "random"
	opTruth    opcode = "truth" // nonzero → true
	opCall     opcode = "call"  // anything else, through Op.Do

	opIm2Col      opcode = "im2col"
	opCol2Im      opcode = "col2im"
	opConv        opcode = "conv"          // image, filter
	opConvFilter  opcode = "conv-filter"   // image, output gradient
	opConvSamples opcode = "conv-filters"  // the same, for each image apart
	opConvInput   opcode = "conv-input"    // filter, output gradient
	opMaxPool     opcode = "max-pool"      // image
	opMaxPoolGrad opcode = "max-pool-grad" // image, output gradient
)

// A Phase is a part of a program that runs on its own. Backward reads what
// Forward left, and may run any number of times after it.
type Phase int

// The phases, in order.
const (
	Forward Phase = iota
	Backward
)

// A value is one instruction and the dense buffer that it yields.
type value struct {
	op    opcode
	shape []int
	args  []view
	params

	slot    *slot        // the caller's memory, where the value lives in or goes to it
	data    []float64    // of opConst
	places  []view       // of opAssemble: where in the result each operand goes
	call    *call        // of opCall
	foreign tensor.Dtype // set where the value is not of the program's float type

	// Found by the passes.
	id      int
	phase   Phase
	users   []*value
	chain   *chain
	scratch bool // only one tile of the value exists at a time
	buffer  int
}

// params holds the settings that tell instructions of one opcode apart.
type params struct {
	unary   kernel.Unary
	binary  kernel.Binary
	window  kernel.Window
	filters int
	draw    draw
}

// A draw is a distribution and the label of its stream.
type draw struct {
	kind  distribution
	a, b  float64
	label uint64
}

// distribution follows the order of Gorgonia's own list.
type distribution int

const (
	uniform  distribution = iota // between a and b
	gaussian                     // mean a, deviation b
	binomial                     // a trials of probability b
)

// A slot is memory that the caller supplies, and may change between runs.
type slot struct {
	index int
	name  string
	pitch int            // if not zero, the distance between the rows stored there
	node  *gorgonia.Node // the input whose value fills the slot, if any
}

// A call runs code that the compiler cannot see into.
type call struct {
	name     string
	do       func(...gorgonia.Value) (gorgonia.Value, error)
	scalar   []bool // which operands Gorgonia passes as scalars
	internal bool   // plumbing of the compiler's own, not an op of the graph
}

func (v *value) size() int { return product(v.shape) }

func (v *value) elementwise() bool { return v.op == opUnary || v.op == opBinary }

// boxed reports whether v is kept as a gorgonia.Value instead of in a buffer.
func (v *value) boxed() bool { return v.foreign.Type != nil }

// become redefines v as the contents of w. Later passes remove the copy.
func (v *value) become(w view) {
	*v = value{op: opCopy, shape: w.shape, args: []view{w}}
}

// code is a list of instructions, each after those it reads.
type code struct {
	values []*value
	slots  []*slot
}

func (c *code) emit(v *value) *value {
	c.values = append(c.values, v)
	return v
}

func (c *code) newSlot(name string) *slot {
	s := &slot{index: len(c.slots), name: name}
	c.slots = append(c.slots, s)
	return s
}

func (c *code) input(name string, shape []int) *value {
	return c.emit(&value{op: opInput, shape: shape, slot: c.newSlot(name)})
}

// store adds an output to a phase and returns its slot.
func (c *code) store(name string, v *value, phase Phase) *slot {
	s := c.newSlot(name)
	c.emit(&value{op: opStore, shape: v.shape, args: []view{v.whole()}, slot: s, phase: phase})
	return s
}

func (c *code) constant(x float64) *value {
	return c.emit(&value{op: opConst, data: []float64{x}})
}

func (c *code) copy(w view) *value {
	return c.emit(&value{op: opCopy, shape: w.shape, args: []view{w}})
}

func (c *code) unary(op kernel.Unary, x *value) *value {
	w := x.whole().squeeze()
	return c.emit(&value{op: opUnary, shape: w.shape, args: []view{w}, params: params{unary: op}})
}

// binary combines two views of one shape.
func (c *code) binary(op kernel.Binary, x, y view) *value {
	x, y = x.squeeze(), y.squeeze()
	return c.emit(&value{op: opBinary, shape: x.shape, args: []view{x, y}, params: params{binary: op}})
}

// arithmetic combines two values of one size, or a value and a scalar.
func (c *code) arithmetic(op kernel.Binary, x, y *value) *value {
	shape := x.shape
	if x.size() == 1 {
		shape = y.shape
	}
	return c.binary(op, x.spread(shape), y.spread(shape))
}

func (c *code) scale(x *value, by float64) *value {
	return c.arithmetic(kernel.Mul, x, c.constant(by))
}

// reduce sums or maximises the middle axis of x, seen as (outer, n, inner).
func (c *code) reduce(op opcode, x *value, outer, n, inner int) *value {
	return c.emit(&value{op: op, shape: []int{outer, inner}, args: []view{x.as(outer, n, inner)}})
}

func (c *code) product(a, b view) *value {
	return c.emit(&value{op: opProduct, shape: []int{a.shape[0], a.shape[1], b.shape[2]}, args: []view{a, b}})
}

func product(shape []int) int {
	n := 1
	for _, extent := range shape {
		n *= extent
	}
	return n
}
