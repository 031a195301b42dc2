package formula

// A Source gives the vector of a routine's parameter, by name.
type Source[V any] func(name string) V

// An Update is an elementwise routine whose parameters are slices of one length, and scalars.
type Update[V any] struct {
	Field           string
	Outputs, Inputs []string // Inputs leaves out the outputs, which may be read too
	// Prepare runs before the loop and returns its body, which gives a vector for each output.
	// A scalar that Prepare takes stays in a register; one that the body takes is loaded each time.
	Prepare func(scalar Source[V]) func(read Source[V]) []V
}

// Updates lists the linear combinations, the solvers' steps and the conversions.
func (t Math[V]) Updates() []Update[V] {
	dst := []string{"dst"}
	updates := []Update[V]{
		{"fill", dst, nil, func(scalar Source[V]) func(Source[V]) []V {
			a := scalar("a")
			return func(Source[V]) []V { return []V{a} }
		}},
		{"scale", dst, []string{"x"}, func(scalar Source[V]) func(Source[V]) []V {
			a := scalar("a")
			return func(read Source[V]) []V { return []V{t.Mul(read("x"), a)} }
		}},
		{"addScaled", dst, []string{"x", "y"}, func(scalar Source[V]) func(Source[V]) []V {
			a := scalar("a")
			return func(read Source[V]) []V { return []V{t.AddProduct(read("x"), read("y"), a)} }
		}},
		{"mix", dst, []string{"x", "y"}, func(scalar Source[V]) func(Source[V]) []V {
			a, b := scalar("a"), scalar("b")
			return func(read Source[V]) []V { return []V{t.AddProduct(t.Mul(read("x"), a), read("y"), b)} }
		}},
		{"descent", []string{"w"}, []string{"grad"}, t.descent},
		{"momentum", []string{"w", "v"}, []string{"grad"}, t.momentum(false)},
		{"nesterov", []string{"w", "v"}, []string{"grad"}, t.momentum(true)},
		{"adam", []string{"w", "m", "v"}, []string{"grad"}, t.adam},
	}
	if t.Size == 4 {
		updates = append(updates, t.bfloat16()...)
	}
	return updates
}

// flush zeroes subnormals and keeps NaN.
func (t Math[V]) flush(x V) V { return t.And(x, t.Compare(t.abs(x), NotLess, t.smallestNormal())) }

// descend is w - rate*step. Adding 0 turns a product of -0 into 0, which leaves a weight of -0 alone.
func (t Math[V]) descend(w, rate, step V) V { return t.Sub(w, t.FMA(step, rate, t.Constant(0))) }

func (t Math[V]) descent(scalar Source[V]) func(Source[V]) []V {
	rate, decay, gradScale := scalar("rate"), scalar("decay"), scalar("gradScale")
	return func(read Source[V]) []V {
		w := read("w")
		return []V{t.descend(w, rate, t.AddProduct(t.Mul(read("grad"), gradScale), w, decay))}
	}
}

func (t Math[V]) momentum(nesterov bool) func(Source[V]) func(Source[V]) []V {
	return func(scalar Source[V]) func(Source[V]) []V {
		rate, momentum, decay, gradScale := scalar("rate"), scalar("momentum"), scalar("decay"), scalar("gradScale")
		return func(read Source[V]) []V {
			w := read("w")
			grad := t.AddProduct(t.Mul(read("grad"), gradScale), w, decay)
			v := t.flush(t.Horner(read("v"), momentum, grad))
			if nesterov {
				return []V{t.descend(w, rate, t.AddProduct(grad, v, momentum)), v}
			}
			return []V{t.descend(w, rate, v), v}
		}
	}
}

func (t Math[V]) adam(scalar Source[V]) func(Source[V]) []V {
	beta1, beta2 := scalar("beta1"), scalar("beta2")
	rest1, rest2 := t.Sub(t.Constant(1), beta1), t.Sub(t.Constant(1), beta2)
	return func(read Source[V]) []V {
		w := read("w")
		grad := t.AddProduct(t.Mul(read("grad"), scalar("gradScale")), w, scalar("decay"))
		m := t.flush(t.AddProduct(t.Mul(rest1, grad), read("m"), beta1))
		v := t.flush(t.AddProduct(t.Mul(t.Mul(rest2, grad), grad), read("v"), beta2))
		step := t.Div(m, t.Horner(t.Sqrt(v), scalar("invSqrtBias2"), scalar("epsilon")))
		return []V{t.descend(t.Mul(w, scalar("shrink")), scalar("rate"), step), m, v}
	}
}
