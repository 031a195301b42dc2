package kernel

import "math"

// Unary names an elementwise function of one operand.
type Unary uint8

// The unary functions. Sign is Gorgonia's: -1 if the sign bit is set and 1 otherwise.
const (
	Neg Unary = iota
	Abs
	Sign
	Ceil
	Floor
	Sin
	Cos
	Exp
	Log
	Log2
	Square
	Sqrt
	Inverse
	InverseSqrt
	Cube
	Tanh
	Sigmoid
	Log1p
	Expm1
	Softplus
)

var unaries = [...]struct {
	name   string
	scalar func(float64) float64
}{
	Neg:         {"neg", func(x float64) float64 { return -x }},
	Abs:         {"abs", math.Abs},
	Sign:        {"sign", func(x float64) float64 { return math.Copysign(1, x) }},
	Ceil:        {"ceil", math.Ceil},
	Floor:       {"floor", math.Floor},
	Sin:         {"sin", math.Sin},
	Cos:         {"cos", math.Cos},
	Exp:         {"exp", math.Exp},
	Log:         {"log", math.Log},
	Log2:        {"log2", math.Log2},
	Square:      {"square", func(x float64) float64 { return x * x }},
	Sqrt:        {"sqrt", math.Sqrt},
	Inverse:     {"inverse", func(x float64) float64 { return 1 / x }},
	InverseSqrt: {"inversesqrt", func(x float64) float64 { return 1 / math.Sqrt(x) }},
	Cube:        {"cube", func(x float64) float64 { return x * x * x }},
	Tanh:        {"tanh", math.Tanh},
	Sigmoid:     {"sigmoid", sigmoid},
	Log1p:       {"log1p", math.Log1p},
	Expm1:       {"expm1", math.Expm1},
	Softplus:    {"softplus", softplus},
}

func (op Unary) String() string { return unaries[op].name }

// UnaryFunc returns the kernel that sets dst[i] = op(x[i]) for every element of dst.
func UnaryFunc[T Float](op Unary) func(dst, x []T) {
	routine := routines[T]().unary[op]
	kernel := func(dst, x []T) {
		if n := len(dst); n > 0 {
			routine(dst, operand(x, n))
		}
	}
	if op == Sin || op == Cos {
		return periodic(kernel, unaryGo[T](op))
	}
	return kernel
}

// largestAngle is the limit up to which the assembly reduces an angle accurately.
const largestAngle = 1 << 16

// periodic gives the angles beyond largestAngle to slow, and the rest to fast.
func periodic[T Float](fast, slow func(dst, x []T)) func(dst, x []T) {
	const block = 256
	return func(dst, x []T) {
		for i := 0; i < len(dst); i += block {
			end := min(i+block, len(dst))
			if SumSquares(x[i:end]) <= largestAngle*largestAngle {
				fast(dst[i:end], x[i:end])
				continue
			}
			for j := i; j < end; j++ {
				if math.Abs(float64(x[j])) <= largestAngle {
					fast(dst[j:j+1], x[j:])
				} else {
					slow(dst[j:j+1], x[j:])
				}
			}
		}
	}
}

func unaryGo[T Float](op Unary) func(dst, x []T) {
	f := unaries[op].scalar
	return func(dst, x []T) {
		for i, v := range x[:len(dst)] {
			dst[i] = T(f(float64(v)))
		}
	}
}

func sigmoid(x float64) float64 {
	e := math.Exp(-math.Abs(x))
	if x < 0 {
		return e / (1 + e)
	}
	return 1 / (1 + e)
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
