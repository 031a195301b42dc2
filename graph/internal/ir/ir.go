// Package ir is the compiler's intermediate form: a flat list of instructions.
//
// Every instruction yields a dense row-major buffer and reads strided views of
// earlier ones, so a reshape, transpose, slice or broadcast costs nothing unless
// its reader cannot follow the strides.
package ir

import (
	"reflect"

	"github.com/basinopt/basin/internal/kernel"
)

// A Phase is a part of a program that runs on its own. It reads what the
// earlier ones left, and may run any number of times after them.
type Phase int

// The phases, in order.
const (
	Setup Phase = iota - 1 // what no tuned weight touches
	Forward
	Backward
)

// A Value is one instruction and the dense buffer that it yields.
type Value struct {
	Op    Op
	Shape []int
	Args  []View
	Params

	Slot    *Slot        // the caller's memory, where the value lives in or goes to it
	Data    []float64    // of OpConst
	Places  []View       // of OpAssemble: where in the result each operand goes
	Label   string       // of OpCall: what it calls
	Foreign reflect.Type // set where the value is not of the program's float type

	// Found by the passes.
	ID      int
	Phase   Phase
	Users   []*Value
	Chain   *Chain
	Scratch bool // only one tile of the value exists at a time
	Offset  int  // in the program's memory or, if Scratch, in a thread's tiles
}

// Params holds the settings that tell instructions of one opcode apart.
type Params struct {
	Unary   kernel.Unary
	Binary  kernel.Binary
	Window  *kernel.Window
	Filters int
	Draw    Draw
	Frozen  *Frozen
	Cache   *kernel.KVCache
}

// A Draw is a distribution and the label of its stream.
type Draw struct {
	Kind  Distribution
	A, B  float64
	Label uint64
}

// A Distribution is a family of random draws.
type Distribution int

// The distributions.
const (
	Uniform  Distribution = iota // between a and b
	Gaussian                     // mean a, deviation b
	Binomial                     // a trials of probability b
)

// A Slot is memory that the caller supplies, and may change between runs.
type Slot struct {
	Index int
	Name  string
	Tuned bool // it holds weights that change from probe to probe
	Pitch int  // if not zero, the distance between the rows stored there
}

// Size returns the number of elements.
func (v *Value) Size() int { return Size(v.Shape) }

// Elementwise reports whether each element follows from the same one of each operand.
func (v *Value) Elementwise() bool { return ops[v.Op].elementwise }

// Boxed reports whether v is kept by the host instead of in a buffer.
func (v *Value) Boxed() bool { return v.Foreign != nil }

// Buffered reports whether v lives in memory that the program allocates.
func (v *Value) Buffered() bool { return v.Slot == nil && v.Op != OpConst && !v.Boxed() }

// Become redefines v as the contents of w. Later passes remove the copy.
func (v *Value) Become(w View) {
	*v = Value{Op: OpCopy, Shape: w.Shape, Args: []View{w}}
}

// Size returns the number of elements in a shape.
func Size(shape []int) int {
	n := 1
	for _, extent := range shape {
		n *= extent
	}
	return n
}

// Pitch returns the distance between the entries of v's first axis in memory.
func (v *Value) Pitch() int {
	if v.Slot != nil && v.Slot.Pitch != 0 {
		return v.Slot.Pitch
	}
	return v.Size() / v.Shape[0]
}
