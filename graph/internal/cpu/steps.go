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

func (p *executable[T]) operand(w ir.View) operand[T] { return operand[T]{p.of[w.Base], w.Offset} }

// dense returns a function that yields exactly the elements of a dense view.
func (p *executable[T]) dense(w ir.View) func() []T {
	x, size := p.operand(w), w.Size()
	return func() []T { return x.data()[:size] }
}

// step binds an instruction to its kernel.
func (p *executable[T]) step(v *ir.Value) func() {
	if v.Divisible() {
		return p.divisible(v)
	}
	switch v.Op {
	case ir.OpStore:
		return func() {} // the caller takes it from its box
	case ir.OpAssemble:
		return p.assembler(v)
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
	case ir.OpUnpack, ir.OpPackedProduct, ir.OpPackedTransposed, ir.OpPackedRows:
		return packed(any(p).(*executable[float32]), v)
	case ir.OpCacheWrite, ir.OpCacheAttend:
		return p.fallible(cached(any(p).(*executable[float32]), v))
	case ir.OpGroupedProduct:
		return p.fallible(p.groupedProduct(v))
	case ir.OpRandom:
		return p.sampler(v)
	case ir.OpIm2Col, ir.OpCol2Im, ir.OpMaxPoolPick, ir.OpConv, ir.OpConvFilter, ir.OpConvSamples, ir.OpConvInput:
		return p.windowed(v)
	}
	panic("no kernel for " + v.Op.String())
}

func (p *executable[T]) windowed(v *ir.Value) func() {
	w, dst, x := *v.Window, p.dense(v.Whole()), p.dense(v.Args[0])
	switch v.Op {
	case ir.OpIm2Col:
		return func() { kernel.Im2Col(dst(), x(), w) }
	case ir.OpCol2Im:
		return func() { kernel.Col2Im(dst(), x(), w) }
	}
	y := p.dense(v.Args[1])
	if v.Op == ir.OpMaxPoolPick {
		return func() { kernel.MaxPoolPick(dst(), x(), y(), w) }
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

func (p *executable[T]) sampler(v *ir.Value) func() {
	d, out := v.Draw, p.dense(v.Whole())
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
