package cpu

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
)

// An operand locates a view at run time.
type operand[T kernel.Float] struct {
	buffer *[]T
	offset int
}

func (o operand[T]) data() []T { return (*o.buffer)[o.offset:] }

func (p *Program[T]) operand(w ir.View) operand[T] { return operand[T]{p.of[w.Base], w.Offset} }

// Dense returns a function that yields exactly the elements of a dense view.
func (p *Program[T]) Dense(w ir.View) func() []T {
	x, size := p.operand(w), w.Size()
	return func() []T { return x.data()[:size] }
}

// step binds an instruction to its kernel.
func (p *Program[T]) step(v *ir.Value) func() {
	switch v.Op {
	case ir.OpUnary, ir.OpBinary:
		return p.elementwise(v)
	case ir.OpCopy:
		return p.copier(v.As(v.Args[0].Shape...), v.Args[0])
	case ir.OpStore:
		return p.store(v)
	case ir.OpAssemble:
		return p.assembler(v)
	case ir.OpSum, ir.OpMax:
		return p.reducer(v)
	case ir.OpProduct:
		return p.multiplier(v)
	case ir.OpGather:
		return p.fallible(p.gatherer(v))
	case ir.OpScatter:
		return p.fallible(p.scatterer(v))
	case ir.OpLarger, ir.OpSmaller:
		return p.chooser(v)
	case ir.OpSparsemax:
		return p.sparsemax(v)
	case ir.OpCTC, ir.OpCTCGrad:
		return p.fallible(p.ctc(v))
	case ir.OpRandom:
		return p.sampler(v)
	case ir.OpIm2Col, ir.OpCol2Im, ir.OpConv, ir.OpConvFilter, ir.OpConvSamples, ir.OpConvInput, ir.OpMaxPool, ir.OpMaxPoolGrad:
		return p.windowed(v)
	}
	panic("no kernel for " + v.Op.String())
}

func (p *Program[T]) reducer(v *ir.Value) func() {
	reduce := kernel.Sum[T]
	if v.Op == ir.OpMax {
		reduce = kernel.Max[T]
	}
	dst, x, shape := p.of[v], p.operand(v.Args[0]), v.Args[0].Shape
	outer, n, inner := shape[0], shape[1], shape[2]
	return func() { reduce((*dst)[:outer*inner], x.data()[:outer*n*inner], outer, n, inner) }
}

func (p *Program[T]) multiplier(v *ir.Value) func() {
	a, b := v.Args[0], v.Args[1]
	strides := func(w ir.View) kernel.Strides {
		s := kernel.Strides{Row: w.Strides[1], Col: w.Strides[2]}
		// An axis of extent one may have any stride. The kernels expect the dense one.
		if w.Shape[2] == 1 {
			s.Col = 1
		}
		if w.Shape[1] == 1 {
			s.Row = w.Shape[2] * s.Col
		}
		return s
	}
	product := kernel.NewProduct[T](a.Shape[1], b.Shape[2], a.Shape[2], strides(a), strides(b), p.pool)
	dst, x, y := p.of[v], p.operand(a), p.operand(b)
	batch, size := v.Shape[0], v.Shape[1]*v.Shape[2]
	if batch == 1 {
		return func() { product.Run((*dst)[:size], x.data(), y.data()) }
	}
	pitch := v.Pitch()
	return func() {
		for i := range batch {
			product.Run((*dst)[i*pitch:][:size], x.data()[i*a.Strides[0]:], y.data()[i*b.Strides[0]:])
		}
	}
}

func (p *Program[T]) windowed(v *ir.Value) func() {
	w, dst, x := v.Window, p.Dense(v.Whole()), p.Dense(v.Args[0])
	switch v.Op {
	case ir.OpIm2Col:
		return func() { kernel.Im2Col(dst(), x(), w) }
	case ir.OpCol2Im:
		return func() { kernel.Col2Im(dst(), x(), w) }
	case ir.OpMaxPool:
		return func() { kernel.MaxPool(dst(), x(), w) }
	}
	y := p.Dense(v.Args[1])
	if v.Op == ir.OpMaxPoolGrad {
		return func() { kernel.MaxPoolGrad(dst(), x(), nil, y(), w) }
	}
	conv := kernel.NewConv[T](w, v.Filters, p.pool)
	switch v.Op {
	case ir.OpConv:
		return func() { conv.Forward(dst(), x(), y()) }
	case ir.OpConvFilter:
		return func() { conv.FilterGrad(dst(), x(), y()) }
	case ir.OpConvInput:
		return func() { conv.InputGrad(dst(), x(), y()) }
	}
	rows, pitch := p.of[v], v.Pitch()
	return func() { conv.SampleFilterGrads(*rows, pitch, x(), y()) }
}

func (p *Program[T]) sampler(v *ir.Value) func() {
	d, out := v.Draw, p.Dense(v.Whole())
	if d.Kind == ir.Binomial {
		source := new(rand.PCG)
		dist := distuv.Binomial{N: float64(int64(d.A)), P: d.B, Src: source}
		return func() {
			source.Seed(random.Derive(p.seed, d.Label), d.Label)
			for i, dst := 0, out(); i < len(dst); i++ {
				dst[i] = T(dist.Rand())
			}
		}
	}
	fill, scale := random.Normal[T], T(d.B)
	if d.Kind == ir.Uniform {
		fill, scale = random.Uniform[T], T(d.B-d.A)
	}
	return func() {
		dst := out()
		fill(dst, random.Derive(p.seed, d.Label), 0)
		if d.A != 0 || scale != 1 {
			for i, x := range dst {
				dst[i] = T(d.A) + scale*x
			}
		}
	}
}
