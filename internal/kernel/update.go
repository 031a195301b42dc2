package kernel

import "math"

// The variants of updateAVX2.
const (
	fillUpdate = iota
	scaleUpdate
	addScaledUpdate
	mixUpdate
	descentUpdate
	momentumUpdate
	nesterovUpdate
	adamUpdate
)

// Fill sets every element of dst to v.
func Fill[T Float](dst []T, v T) {
	if n := len(dst); vector && n > 0 {
		updateAVX2(variant[T](fillUpdate), first(dst, n), nil, nil, nil, address(&v), n)
		return
	}
	for i := range dst {
		dst[i] = v
	}
}

// AddScaled sets dst = x + a*y.
func AddScaled[T Float](dst, x []T, a T, y []T) {
	if n := len(dst); vector && n > 0 {
		updateAVX2(variant[T](addScaledUpdate), first(dst, n), first(x, n), first(y, n), nil, address(&a), n)
		return
	}
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = x[i] + a*y[i]
	}
}

// Scale sets dst = a*x.
func Scale[T Float](dst []T, a T, x []T) {
	if n := len(dst); vector && n > 0 {
		updateAVX2(variant[T](scaleUpdate), first(dst, n), first(x, n), nil, nil, address(&a), n)
		return
	}
	for i, v := range x[:len(dst)] {
		dst[i] = a * v
	}
}

// Mix sets dst = a*x + b*y.
func Mix[T Float](dst []T, a T, x []T, b T, y []T) {
	if n := len(dst); vector && n > 0 {
		updateAVX2(variant[T](mixUpdate), first(dst, n), first(x, n), first(y, n), nil, address(&[...]T{a, b}), n)
		return
	}
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = a*x[i] + b*y[i]
	}
}

// MomentumStep holds the constants of one step of [Momentum]. The assembly relies on their order.
type MomentumStep[T Float] struct {
	Rate, Momentum, Decay, GradScale T
	Nesterov                         bool
}

// Momentum takes one step of PyTorch's SGD on the gradient GradScale*g + Decay*w.
// An empty velocity means no momentum. Subnormal velocities become zero, and rate 0 changes no bit of w.
func Momentum[T Float](w, velocity, g []T, s MomentumStep[T]) {
	if n := len(w); vector && n > 0 {
		v, state := descentUpdate, (*byte)(nil)
		if len(velocity) > 0 {
			v, state = momentumUpdate, first(velocity, n)
			if s.Nesterov {
				v = nesterovUpdate
			}
		}
		updateAVX2(variant[T](v), first(w, n), state, nil, first(g, n), address(&s), n)
		return
	}
	for i, grad := range g[:len(w)] {
		grad = s.GradScale*grad + s.Decay*w[i]
		if len(velocity) > 0 {
			v := flush(s.Momentum*velocity[i] + grad)
			velocity[i] = v
			if s.Nesterov {
				v = grad + s.Momentum*v
			}
			grad = v
		}
		w[i] -= s.Rate*grad + 0 // adding 0 turns -0 into 0, which would flip a weight of -0
	}
}

// AdamStep holds the constants of one step of [Adam]. The assembly relies on their order.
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
	if n := len(w); vector && n > 0 {
		updateAVX2(variant[T](adamUpdate), first(w, n), first(m, n), first(v, n), first(g, n), address(&s), n)
		return
	}
	m, v = m[:len(w)], v[:len(w)]
	for i, grad := range g[:len(w)] {
		grad = s.GradScale*grad + s.Decay*w[i]
		m[i] = flush(s.Beta1*m[i] + (1-s.Beta1)*grad)
		v[i] = flush(s.Beta2*v[i] + (1-s.Beta2)*grad*grad)
		step := m[i] / (T(math.Sqrt(float64(v[i])))*s.InvSqrtBias2 + s.Epsilon)
		w[i] = s.Shrink*w[i] - (s.Rate*step + 0)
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
