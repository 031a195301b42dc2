package compiler

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
)

// memory is what a program's steps read and write.
type memory[T Float] struct {
	of    map[*value]*[]T // pointers, because slots change between runs
	boxes map[*value]*gorgonia.Value
	pool  *kernel.Pool
	seed  uint64
	err   error // of the first call that failed in this run
}

// An operand locates a view at run time.
type operand[T Float] struct {
	buffer *[]T
	offset int
}

func (o operand[T]) data() []T { return (*o.buffer)[o.offset:] }

func (m *memory[T]) operand(w view) operand[T] { return operand[T]{m.of[w.base], w.offset} }

// dense returns a function that yields exactly the elements of a dense view.
func (m *memory[T]) dense(w view) func() []T {
	x, size := m.operand(w), w.size()
	return func() []T { return x.data()[:size] }
}

// step binds an instruction to its kernel.
func (m *memory[T]) step(v *value) func() {
	switch v.op {
	case opUnary, opBinary:
		return m.elementwise(v)
	case opCopy:
		return m.copier(v.as(v.args[0].shape...), v.args[0])
	case opStore:
		return m.store(v)
	case opAssemble:
		return m.assembler(v)
	case opSum, opMax:
		return m.reducer(v)
	case opProduct:
		return m.multiplier(v)
	case opRandom:
		return m.sampler(v)
	case opTruth:
		return m.truth(v)
	case opCall:
		return m.caller(v)
	}
	return m.windowed(v)
}

func (m *memory[T]) reducer(v *value) func() {
	reduce := kernel.Sum[T]
	if v.op == opMax {
		reduce = kernel.Max[T]
	}
	dst, x, shape := m.of[v], m.operand(v.args[0]), v.args[0].shape
	outer, n, inner := shape[0], shape[1], shape[2]
	return func() { reduce((*dst)[:outer*inner], x.data()[:outer*n*inner], outer, n, inner) }
}

// pitch returns the distance between the entries of v's first axis in memory.
func (v *value) pitch() int {
	if v.slot != nil && v.slot.pitch != 0 {
		return v.slot.pitch
	}
	return v.size() / v.shape[0]
}

func (m *memory[T]) multiplier(v *value) func() {
	a, b := v.args[0], v.args[1]
	strides := func(w view) kernel.Strides {
		s := kernel.Strides{Row: w.strides[1], Col: w.strides[2]}
		// An axis of extent one may have any stride. The kernels expect the dense one.
		if w.shape[2] == 1 {
			s.Col = 1
		}
		if w.shape[1] == 1 {
			s.Row = w.shape[2] * s.Col
		}
		return s
	}
	p := kernel.NewProduct[T](a.shape[1], b.shape[2], a.shape[2], strides(a), strides(b), m.pool)
	dst, x, y := m.of[v], m.operand(a), m.operand(b)
	batch, size := v.shape[0], v.shape[1]*v.shape[2]
	if batch == 1 {
		return func() { p.Run((*dst)[:size], x.data(), y.data()) }
	}
	pitch := v.pitch()
	return func() {
		for i := range batch {
			p.Run((*dst)[i*pitch:][:size], x.data()[i*a.strides[0]:], y.data()[i*b.strides[0]:])
		}
	}
}

func (m *memory[T]) windowed(v *value) func() {
	w, dst, x := v.window, m.dense(v.whole()), m.dense(v.args[0])
	switch v.op {
	case opIm2Col:
		return func() { kernel.Im2Col(dst(), x(), w) }
	case opCol2Im:
		return func() { kernel.Col2Im(dst(), x(), w) }
	case opMaxPool:
		return func() { kernel.MaxPool(dst(), x(), w) }
	}
	y := m.dense(v.args[1])
	if v.op == opMaxPoolGrad {
		return func() { kernel.MaxPoolGrad(dst(), x(), nil, y(), w) }
	}
	conv := kernel.NewConv[T](w, v.filters, m.pool)
	switch v.op {
	case opConv:
		return func() { conv.Forward(dst(), x(), y()) }
	case opConvFilter:
		return func() { conv.FilterGrad(dst(), x(), y()) }
	case opConvInput:
		return func() { conv.InputGrad(dst(), x(), y()) }
	}
	rows, pitch := m.of[v], v.pitch()
	return func() { conv.SampleFilterGrads(*rows, pitch, x(), y()) }
}

func (m *memory[T]) sampler(v *value) func() {
	d, out := v.draw, m.dense(v.whole())
	if d.kind == binomial {
		source := new(rand.PCG)
		dist := distuv.Binomial{N: float64(int64(d.a)), P: d.b, Src: source}
		return func() {
			source.Seed(random.Derive(m.seed, d.label), d.label)
			for i, dst := 0, out(); i < len(dst); i++ {
				dst[i] = T(dist.Rand())
			}
		}
	}
	fill, scale := random.Normal[T], T(d.b)
	if d.kind == uniform {
		fill, scale = random.Uniform[T], T(d.b-d.a)
	}
	return func() {
		dst := out()
		fill(dst, random.Derive(m.seed, d.label), 0)
		if d.a != 0 || scale != 1 {
			for i, x := range dst {
				dst[i] = T(d.a) + scale*x
			}
		}
	}
}
