package models

import (
	"math"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
)

// Rosenbrock is Σ 100(xᵢ₊₁ − xᵢ²)² + (1 − xᵢ)², for d ≥ 2. Its minimum is 0, at all ones.
func Rosenbrock(d int) *Function {
	f := newFunction("Rosenbrock's function", d, 2)
	f.value = func(x []float64) (sum float64) {
		for i, v := range x[:d-1] {
			valley := x[i+1] - v*v
			sum += 100*valley*valley + (1-v)*(1-v)
		}
		return sum
	}
	f.graph = func(g formula, x *gorgonia.Node) *gorgonia.Node {
		head := g.part(x, 0, d-1)
		valley, gap := g.Sub(g.part(x, 1, d), g.Square(head)), g.Plus(head, -1)
		return g.Add(g.Times(g.dot(valley, valley), 100), g.dot(gap, gap))
	}
	f.hessian = func(h *mat.SymBandDense, x []float64) {
		for i, v := range x[:d-1] {
			h.SetSymBand(i, i, h.At(i, i)+1200*v*v-400*x[i+1]+2)
			h.SetSymBand(i, i+1, -400*v)
			h.SetSymBand(i+1, i+1, 200)
		}
	}
	return f
}

// StyblinskiTang is ½Σ xᵢ⁴ − 16xᵢ² + 5xᵢ. Its minimum is about −39.166·d, where every xᵢ is about −2.9035.
func StyblinskiTang(d int) *Function {
	f := newFunction("the Styblinski-Tang function", d, 1)
	f.value = func(x []float64) (sum float64) {
		for _, v := range x {
			sum += v * (v*(v*v-16) + 5)
		}
		return sum / 2
	}
	f.graph = func(g formula, x *gorgonia.Node) *gorgonia.Node {
		return g.Times(g.dot(x, g.Plus(g.Mul(x, g.Plus(g.Square(x), -16)), 5)), 0.5)
	}
	f.hessian = func(h *mat.SymBandDense, x []float64) {
		for i, v := range x {
			h.SetSymBand(i, i, 6*v*v-16)
		}
	}
	return f
}

// Levy is sin²(πw₁) + Σ (wᵢ − 1)²(1 + 10sin²(πwᵢ + 1)) + (wₙ − 1)²(1 + sin²(2πwₙ)), where w = 1 + (x − 1)/4,
// n = d ≥ 2, and the sum leaves out the last variable. Its minimum is 0, at all ones.
func Levy(d int) *Function {
	f := newFunction("Levy's function", d, 2)
	f.value = func(x []float64) float64 {
		sin2 := func(angle float64) float64 { s := math.Sin(angle); return s * s }
		sum := sin2(math.Pi * (x[0] - 1) / 4)
		for i, v := range x {
			if z := (v - 1) / 4; i < d-1 {
				sum += z * z * (1 + 10*sin2(math.Pi*z+1))
			} else {
				sum += z * z * (1 + sin2(2*math.Pi*z))
			}
		}
		return sum
	}
	f.graph = func(g formula, x *gorgonia.Node) *gorgonia.Node {
		// sin² has period π, so z = w − 1 serves inside it too.
		z := g.Times(g.Plus(x, -1), 0.25)
		term := func(z *gorgonia.Node, height, frequency, phase float64) *gorgonia.Node {
			wave := g.Mul(z, g.Unary(gorgonia.Sin, g.Plus(g.Times(z, frequency), phase)))
			return g.Add(g.dot(z, z), g.Times(g.dot(wave, wave), height))
		}
		first := g.Unary(gorgonia.Sin, g.Times(g.part(z, 0, 1), math.Pi))
		return g.Add(g.dot(first, first), g.Add(term(g.part(z, 0, d-1), 10, math.Pi, 1), term(g.part(z, d-1, d), 1, 2*math.Pi, 0)))
	}
	return f
}

// Ackley is 20 + e − 20·exp(−0.2·√mean(x²)) − exp(mean(cos 2πx)). Its minimum is 0, at the origin.
func Ackley(d int) *Function {
	f := newFunction("Ackley's function", d, 1)
	f.value = func(x []float64) float64 {
		var squares, ripple float64
		for _, v := range x {
			squares += v * v
			ripple += math.Cos(2*math.Pi*v) - 1
		}
		return -20*math.Expm1(-0.2*math.Sqrt(squares/float64(d))) - math.E*math.Expm1(ripple/float64(d))
	}
	f.graph = func(g formula, x *gorgonia.Node) *gorgonia.Node {
		funnel := g.Times(g.Unary(gorgonia.Sqrt, g.dot(x, x)), -0.2/math.Sqrt(float64(d)))
		ripple := g.Plus(g.mean(g.Unary(gorgonia.Cos, g.Times(x, 2*math.Pi))), -1)
		return g.Add(g.Times(g.Unary(gorgonia.Expm1, funnel), -20), g.Times(g.Unary(gorgonia.Expm1, ripple), -math.E))
	}
	return f
}
