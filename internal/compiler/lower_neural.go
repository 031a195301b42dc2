package compiler

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/kernel"
)

// neural lowers the layers of neural networks and their gradients, and returns
// nil for any other op.
func (b *builder) neural(n *gorgonia.Node, op builtin, args []view) *value {
	shape := []int(n.Shape())
	windowed := func(code opcode, image []int, outH, outW int) *value {
		return b.emit(&value{op: code, shape: shape, args: args, params: params{window: op.window(image, outH, outW)}})
	}
	switch op.kind {
	case "softmaxOp":
		axis, log := op.softmax(shape)
		return b.softmax(around(args[0].base, shape, axis), log)
	case "softmaxDiffOp":
		axis, log := op.softmax(shape)
		return b.softmaxGradient(around(args[1].base, shape, axis), args[2].base, log)
	case "dropoutOp":
		return b.dropout(op, args[0])
	case "dropoutDiffOp":
		return b.arithmetic(kernel.Mul, args[2].base, b.masks[args[1].base])
	case "randomOp":
		return b.random(op.draw(), shape)
	case "BatchNormOp":
		y, _ := b.normalize(op, args[0])
		return y
	case "batchnormDiffOp":
		return b.normalizeGradient(op, args[0], args[1].base)
	case "im2colOp":
		return windowed(opIm2Col, args[0].shape, shape[1], shape[2])
	case "col2imOp":
		return windowed(opCol2Im, shape, args[0].shape[1], args[0].shape[2])
	case "maxPoolOp":
		return windowed(opMaxPool, args[0].shape, shape[2], shape[3])
	case "maxPoolDiffOp":
		args = []view{args[0], args[2]} // the kernel finds the maxima again
		return windowed(opMaxPoolGrad, shape, args[1].shape[2], args[1].shape[3])
	}
	return nil
}

// around views v as (outer, n, inner), where n is the extent of an axis of shape.
func around(v *value, shape []int, axis int) view {
	return v.as(product(shape[:axis]), shape[axis], product(shape[axis+1:]))
}

// along reduces the middle axis of v, shaped like w, and repeats the result along it.
func (b *builder) along(op opcode, v *value, like view) view {
	outer, n, inner := like.shape[0], like.shape[1], like.shape[2]
	return b.reduce(op, v, outer, n, inner).whole().insert(1, n, 0)
}

func (b *builder) softmax(x view, log bool) *value {
	shifted := b.binary(kernel.Sub, x, b.along(opMax, x.base, x))
	exp := b.unary(kernel.Exp, shifted)
	total := b.along(opSum, exp, x)
	if !log {
		return b.binary(kernel.Div, exp.as(x.shape...), total)
	}
	total.base = b.unary(kernel.Log, total.base)
	return b.binary(kernel.Sub, shifted.as(x.shape...), total)
}

func (b *builder) softmaxGradient(y view, g *value, log bool) *value {
	if log {
		total := b.along(opSum, g, y)
		share := b.binary(kernel.Mul, b.unary(kernel.Exp, y.base).as(y.shape...), total)
		return b.arithmetic(kernel.Sub, g, share)
	}
	mean := b.along(opSum, b.arithmetic(kernel.Mul, g, y.base), y)
	return b.arithmetic(kernel.Mul, b.binary(kernel.Sub, g.as(y.shape...), mean), y.base)
}

func (b *builder) random(d draw, shape []int) *value {
	b.draws++
	d.label = b.draws
	return b.emit(&value{op: opRandom, shape: shape, params: params{draw: d}})
}

// training reports an op's mode, and has the program go stale when it changes.
func (b *builder) training(flag *bool) bool {
	if b.evaluation {
		return false
	}
	now := *flag
	b.stale = append(b.stale, func() bool { return *flag != now })
	return now
}

func (b *builder) dropout(op builtin, x view) *value {
	probability, flag := op.dropout()
	mask := b.constant(1)
	switch {
	case !b.training(flag) || probability <= 0:
	case probability >= 1:
		mask = b.constant(0)
	default:
		kept := b.arithmetic(kernel.Less, b.random(draw{kind: uniform, b: 1}, x.shape), b.constant(1-probability))
		mask = b.scale(kept, 1/(1-probability))
	}
	y := b.binary(kernel.Mul, x, mask.spread(x.shape))
	b.masks[y] = mask
	return y
}

// channels views v, of the given shape, as (batch, channel, position).
func channels(v *value, shape []int) view { return around(v, shape, 1) }

// perChannel repeats one number a channel to the shape of like.
func perChannel(v *value, like view) view {
	return v.as(like.shape[1]).insert(0, like.shape[0], 0).insert(2, like.shape[2], 0)
}

func (b *builder) channelMean(v *value, like view) *value {
	sum := b.reduceAxes(opSum, v.as(like.shape...), []int{0, 2})
	return b.arithmetic(kernel.Div, sum, b.constant(float64(like.shape[0]*like.shape[2])))
}

// normalize lowers BatchNorm, and also returns each channel's 1/deviation.
func (b *builder) normalize(op builtin, input view) (y, scale *value) {
	state, x := op.batchNorm(), channels(input.base, input.shape)
	norm := b.norm(state, x)
	mean, variance := norm.runningMean, norm.runningVariance
	if norm.training {
		mean = b.channelMean(x.base, x)
	}
	centred := b.binary(kernel.Sub, x, perChannel(mean, x))
	if norm.training {
		variance = b.channelMean(b.unary(kernel.Square, centred), x)
		if norm.batchMean == nil {
			norm.batchMean = b.store("batch mean", mean, Forward)
			norm.batchVariance = b.store("batch variance", variance, Forward)
		}
	}
	scale = b.unary(kernel.InverseSqrt, b.arithmetic(kernel.Add, variance, b.constant(state.epsilon)))
	return b.binary(kernel.Mul, centred.as(x.shape...), perChannel(scale, x)), scale
}

// normalizeGradient lowers the forward pass again; the passes merge the two.
func (b *builder) normalizeGradient(op builtin, input view, g *value) *value {
	x := channels(input.base, input.shape)
	y, scale := b.normalize(op, input)
	if b.norm(op.batchNorm(), x).training {
		slope := perChannel(b.channelMean(b.arithmetic(kernel.Mul, y, g), x), x)
		centred := b.binary(kernel.Sub, g.as(x.shape...), perChannel(b.channelMean(g, x), x))
		g = b.arithmetic(kernel.Sub, centred, b.binary(kernel.Mul, y.as(x.shape...), slope))
	}
	return b.binary(kernel.Mul, g.as(x.shape...), perChannel(scale, x))
}

// A batchNorm is a BatchNorm op as a program uses it.
type batchNorm struct {
	normState
	training bool
	count    int // elements a channel

	runningMean, runningVariance *value // inputs, in evaluation
	batchMean, batchVariance     *slot  // outputs, in training
}

func (b *builder) norm(state normState, x view) *batchNorm {
	for _, norm := range b.norms {
		if norm.mean == state.mean {
			return norm
		}
	}
	norm := &batchNorm{normState: state, training: b.training(state.training), count: x.shape[0] * x.shape[2]}
	if !norm.training {
		norm.runningMean = b.input("running mean", x.shape[1:2])
		norm.runningVariance = b.input("running variance", x.shape[1:2])
	}
	b.norms = append(b.norms, norm)
	return norm
}
