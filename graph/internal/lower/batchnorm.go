package lower

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// channels views v, of the given shape, as (batch, channel, position).
func channels(v *ir.Value, shape []int) ir.View { return around(v, shape, 1) }

// perChannel repeats one number a channel to the shape of like.
func perChannel(v *ir.Value, like ir.View) ir.View {
	return v.As(like.Shape[1]).Insert(0, like.Shape[0], 0).Insert(2, like.Shape[2], 0)
}

func (b *builder) channelMean(v *ir.Value, like ir.View) *ir.Value {
	return b.divide(b.reduceAxes(ir.OpSum, v.As(like.Shape...), []int{0, 2}), like.Shape[0]*like.Shape[2])
}

// normalize lowers BatchNorm, and also returns each channel's 1/deviation.
func (b *builder) normalize(op builtin, input ir.View) (y, scale *ir.Value) {
	state, x := op.batchNorm(), channels(input.Base, input.Shape)
	norm := b.norm(state, x)
	mean, variance := norm.RunningMean, norm.RunningVariance
	if norm.Training {
		mean = b.channelMean(x.Base, x)
	}
	centred := b.Binary(kernel.Sub, x, perChannel(mean, x))
	if norm.Training {
		variance = b.channelMean(b.Unary(kernel.Square, centred), x)
		if norm.BatchMean == nil {
			norm.BatchMean = b.Store("batch mean", mean, ir.Forward)
			norm.BatchVariance = b.Store("batch variance", variance, ir.Forward)
		}
	}
	scale = b.Unary(kernel.InverseSqrt, b.Arithmetic(kernel.Add, variance, b.Constant(state.epsilon)))
	return b.Binary(kernel.Mul, centred.As(x.Shape...), perChannel(scale, x)), scale
}

// normalizeGradient lowers the forward pass again; the passes merge the two.
func (b *builder) normalizeGradient(op builtin, input ir.View, g *ir.Value) *ir.Value {
	x := channels(input.Base, input.Shape)
	y, scale := b.normalize(op, input)
	if b.norm(op.batchNorm(), x).Training {
		slope := perChannel(b.channelMean(b.Arithmetic(kernel.Mul, y, g), x), x)
		centred := b.Binary(kernel.Sub, g.As(x.Shape...), perChannel(b.channelMean(g, x), x))
		g = b.Arithmetic(kernel.Sub, centred, b.Binary(kernel.Mul, y.As(x.Shape...), slope))
	}
	return b.Binary(kernel.Mul, g.As(x.Shape...), perChannel(scale, x))
}

// A Norm is a BatchNorm op as a program uses it.
type Norm struct {
	NormState
	Training bool
	Count    int // elements a channel

	RunningMean, RunningVariance *ir.Value // inputs, in evaluation
	BatchMean, BatchVariance     *ir.Slot  // outputs, in training
}

func (b *builder) norm(state NormState, x ir.View) *Norm {
	for _, norm := range b.Norms {
		if norm.Mean == state.Mean {
			return norm
		}
	}
	norm := &Norm{NormState: state, Training: b.training(state.mode), Count: x.Shape[0] * x.Shape[2]}
	if !norm.Training {
		norm.RunningMean = b.Input("running mean", x.Shape[1:2])
		norm.RunningVariance = b.Input("running variance", x.Shape[1:2])
	}
	state.initialise()
	b.Norms = append(b.Norms, norm)
	return norm
}

// initialise gives a new op the variance of one that a tape machine would.
func (s NormState) initialise() {
	all := slices.Concat(must(dense.Widen(s.Mean)), must(dense.Widen(s.Variance)))
	if !slices.ContainsFunc(all, func(x float64) bool { return x != 0 }) {
		kernel.Fill(dense.Memory[float32](s.Variance), 1)
		kernel.Fill(dense.Memory[float64](s.Variance), 1)
	}
}

// RunningStatistics names each BatchNorm's tensors by its position in the graph.
func RunningStatistics(g *gorgonia.ExprGraph) map[string]*tensor.Dense {
	named := map[string]*tensor.Dense{}
	for _, n := range g.AllNodes() {
		if op, ok := n.Op().(*gorgonia.BatchNormOp); ok {
			state, prefix := inspect(op).batchNorm(), fmt.Sprint("batchnorm.", len(named)/2)
			state.initialise()
			named[prefix+".running_mean"], named[prefix+".running_var"] = state.Mean, state.Variance
		}
	}
	return named
}
