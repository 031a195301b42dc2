package kernel

import "math"

// Fill sets every element of dst to v.
func Fill[T Float](dst []T, v T) {
	if n := len(dst); n > 0 {
		routines[T]().fill(operand(dst, n), v)
	}
}

// AddScaled sets dst = x + a*y.
func AddScaled[T Float](dst, x []T, a T, y []T) {
	if n := len(dst); n > 0 {
		routines[T]().addScaled(operand(dst, n), operand(x, n), operand(y, n), a)
	}
}

// Scale sets dst = a*x.
func Scale[T Float](dst []T, a T, x []T) {
	if n := len(dst); n > 0 {
		routines[T]().scale(operand(dst, n), operand(x, n), a)
	}
}

// Mix sets dst = a*x + b*y.
func Mix[T Float](dst []T, a T, x []T, b T, y []T) {
	if n := len(dst); n > 0 {
		routines[T]().mix(operand(dst, n), operand(x, n), operand(y, n), a, b)
	}
}

// MomentumStep holds the constants of one step of [Momentum].
type MomentumStep[T Float] struct {
	Rate, Momentum, Decay, GradScale T
	Nesterov                         bool
}

// Momentum takes one step of PyTorch's SGD on the gradient GradScale*g + Decay*w.
// An empty velocity means no momentum. Subnormal velocities become zero, and rate 0 changes no bit of w.
func Momentum[T Float](w, velocity, g []T, s MomentumStep[T]) {
	switch t, n := routines[T](), len(w); {
	case n == 0:
	case len(velocity) == 0:
		t.descent(operand(w, n), operand(g, n), s.Rate, s.Decay, s.GradScale)
	case s.Nesterov:
		t.nesterov(operand(w, n), operand(velocity, n), operand(g, n), s.Rate, s.Momentum, s.Decay, s.GradScale)
	default:
		t.momentum(operand(w, n), operand(velocity, n), operand(g, n), s.Rate, s.Momentum, s.Decay, s.GradScale)
	}
}

// AdamStep holds the constants of one step of [Adam].
type AdamStep[T Float] struct {
	Rate         T // the learning rate over the first moment's bias correction
	Beta1, Beta2 T
	InvSqrtBias2 T // one over the square root of the second moment's bias correction
	Epsilon      T
	Decay        T // L2 penalty, added to the gradient
	Shrink       T // multiplies the weights first; 1 for none
	GradScale    T
}

// Adam takes one step of PyTorch's Adam or AdamW on the gradient GradScale*g + Decay*w.
// Subnormal moments become zero, and rate 0 with Shrink 1 changes no bit of w.
func Adam[T Float](w, m, v, g []T, s AdamStep[T]) {
	if n := len(w); n > 0 {
		routines[T]().adam(operand(w, n), operand(m, n), operand(v, n), operand(g, n),
			s.Rate, s.Beta1, s.Beta2, s.InvSqrtBias2, s.Epsilon, s.Decay, s.Shrink, s.GradScale)
	}
}

func fillGo[T Float](dst []T, a T) {
	for i := range dst {
		dst[i] = a
	}
}

func scaleGo[T Float](dst, x []T, a T) {
	for i, v := range x[:len(dst)] {
		dst[i] = a * v
	}
}

func addScaledGo[T Float](dst, x, y []T, a T) {
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = x[i] + a*y[i]
	}
}

func mixGo[T Float](dst, x, y []T, a, b T) {
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = a*x[i] + b*y[i]
	}
}

// descend is w - rate*step. Adding 0 turns a product of -0 into 0, which leaves a weight of -0 alone.
func descend[T Float](w, rate, step T) T { return w - (rate*step + 0) }

func descentGo[T Float](w, g []T, rate, decay, gradScale T) {
	for i, grad := range g[:len(w)] {
		w[i] = descend(w[i], rate, gradScale*grad+decay*w[i])
	}
}

func momentumGo[T Float](w, v, g []T, rate, momentum, decay, gradScale T) {
	v = v[:len(w)]
	for i, grad := range g[:len(w)] {
		v[i] = flush(momentum*v[i] + (gradScale*grad + decay*w[i]))
		w[i] = descend(w[i], rate, v[i])
	}
}

func nesterovGo[T Float](w, v, g []T, rate, momentum, decay, gradScale T) {
	v = v[:len(w)]
	for i, grad := range g[:len(w)] {
		grad = gradScale*grad + decay*w[i]
		v[i] = flush(momentum*v[i] + grad)
		w[i] = descend(w[i], rate, grad+momentum*v[i])
	}
}

func adamGo[T Float](w, m, v, g []T, rate, beta1, beta2, invSqrtBias2, epsilon, decay, shrink, gradScale T) {
	m, v = m[:len(w)], v[:len(w)]
	for i, grad := range g[:len(w)] {
		grad = gradScale*grad + decay*w[i]
		m[i] = flush(beta1*m[i] + (1-beta1)*grad)
		v[i] = flush(beta2*v[i] + (1-beta2)*grad*grad)
		w[i] = descend(shrink*w[i], rate, m[i]/(T(math.Sqrt(float64(v[i])))*invSqrtBias2+epsilon))
	}
}

// flush turns a subnormal into zero: many processors are far slower on them, and decaying state would stay there.
func flush[T Float](x T) T {
	smallest := 0x1p-1022
	if sizeOf[T]() == 4 {
		smallest = 0x1p-126
	}
	if math.Abs(float64(x)) < smallest {
		return 0
	}
	return x
}
