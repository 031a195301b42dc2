package layers_test

import (
	"math"
	"slices"
)

// These are the layers as plain loops.

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func byRow(x []float64, width int, f func(row []float64) []float64) (y []float64) {
	for row := range slices.Chunk(x, width) {
		y = append(y, f(row)...)
	}
	return y
}

func each(x []float64, f func(i int, v float64) float64) []float64 {
	y := make([]float64, len(x))
	for i, v := range x {
		y[i] = f(i, v)
	}
	return y
}

func plus(x, y []float64) []float64 {
	return each(x, func(i int, v float64) float64 { return v + y[i] })
}

func linear(x, w, bias []float64) []float64 {
	return byRow(x, len(w)/len(bias), func(row []float64) []float64 {
		return each(bias, func(j int, sum float64) float64 {
			for i, v := range row {
				sum += v * w[i*len(bias)+j]
			}
			return sum
		})
	})
}

func rmsNorm(x, scale []float64) []float64 {
	return byRow(x, len(scale), func(row []float64) []float64 {
		return each(row, func(i int, v float64) float64 {
			return v * scale[i] / math.Sqrt(dot(row, row)/float64(len(row))+epsilon)
		})
	})
}

func layerNorm(x, scale, shift []float64) []float64 {
	return byRow(x, len(scale), func(row []float64) []float64 {
		mean := dot(row, slices.Repeat([]float64{1 / float64(len(row))}, len(row)))
		return plus(rmsNorm(each(row, func(_ int, v float64) float64 { return v - mean }), scale), shift)
	})
}

func gelu(x []float64) []float64 {
	return each(x, func(_ int, v float64) float64 {
		return v / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(v+0.044715*v*v*v)))
	})
}

func logSumExp(row []float64) float64 {
	most, sum := slices.Max(row), 0.0
	for _, v := range row {
		sum += math.Exp(v - most)
	}
	return most + math.Log(sum)
}

func logSoftMax(row []float64) []float64 {
	return each(row, func(_ int, v float64) float64 { return v - logSumExp(row) })
}

func softMax(row []float64) []float64 {
	return each(logSoftMax(row), func(_ int, v float64) float64 { return math.Exp(v) })
}

func attention(q, k, v []float64, length, heads, d int) []float64 {
	y, groups := make([]float64, len(q)), heads*len(k)/len(q)
	for at := range len(q) / d {
		position, group := at/heads, at%heads/(heads/groups)
		first := position - position%length
		var scores []float64
		for p := first; p <= position; p++ {
			scores = append(scores, dot(q[at*d:][:d], k[(p*groups+group)*d:])/math.Sqrt(float64(d)))
		}
		for p, share := range softMax(scores) {
			for i := range d {
				y[at*d+i] += share * v[((first+p)*groups+group)*d+i]
			}
		}
	}
	return y
}

// lstm runs x, of shape (batch, length, inputs), from a zero state, and returns every hidden state.
func lstm(x, input, recurrent, bias []float64, length int) []float64 {
	units, inputs := len(bias)/4, len(input)/len(bias)
	sigmoid := func(v float64) float64 { return 1 / (1 + math.Exp(-v)) }
	return byRow(x, length*inputs, func(sequence []float64) []float64 {
		h, c := make([]float64, units), make([]float64, units)
		return byRow(sequence, inputs, func(step []float64) []float64 {
			z := linear(step, input, linear(h, recurrent, bias))
			for i := range units {
				c[i] = sigmoid(z[units+i])*c[i] + sigmoid(z[i])*math.Tanh(z[2*units+i])
				h[i] = sigmoid(z[3*units+i]) * math.Tanh(c[i])
			}
			return h
		})
	})
}
