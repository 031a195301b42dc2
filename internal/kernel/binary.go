package kernel

import "math"

// Binary names an elementwise function of two operands.
type Binary uint8

// The binary functions. Comparisons give 1 or 0. Gate is x * (y >= 0 ? 1 : 0).
const (
	Add Binary = iota
	Sub
	Mul
	Div
	Pow
	Less
	LessEq
	Greater
	GreaterEq
	Equal
	NotEqual
	Gate
)

func (op Binary) String() string {
	return [...]string{"add", "sub", "mul", "div", "pow", "less", "lesseq", "greater", "greatereq", "equal", "notequal", "gate"}[op]
}

// BinaryFunc returns the kernel that sets
//
//	dst[r*cols+c] = x[r*xRow+c*xStep] op y[r*yRow+c*yStep]
//
// Each step is 0 or 1.
func BinaryFunc[T Float](op Binary, xStep, yStep int) func(dst, x, y []T, rows, cols, xRow, yRow int) {
	routine := routines[T]().binary[op][xStep][yStep]
	return func(dst, x, y []T, rows, cols, xRow, yRow int) {
		if n := rows * cols; n > 0 {
			routine(operand(dst, n), operand(x, span(rows, cols, xRow, xStep)), operand(y, span(rows, cols, yRow, yStep)),
				rows, cols, xRow, yRow)
		}
	}
}

func binaryGo[T Float](op Binary, xStep, yStep int) func(dst, x, y []T, rows, cols, xRow, yRow int) {
	return func(dst, x, y []T, rows, cols, xRow, yRow int) {
		for r := range rows {
			binaryRow(op, dst[r*cols:][:cols], x[r*xRow:], y[r*yRow:], xStep, yStep)
		}
	}
}

// binaryRow gives the common functions loops of their own.
func binaryRow[T Float](op Binary, dst, x, y []T, xStep, yStep int) {
	switch op {
	case Add:
		for i := range dst {
			dst[i] = x[i*xStep] + y[i*yStep]
		}
	case Sub:
		for i := range dst {
			dst[i] = x[i*xStep] - y[i*yStep]
		}
	case Mul:
		for i := range dst {
			dst[i] = x[i*xStep] * y[i*yStep]
		}
	case Div:
		for i := range dst {
			dst[i] = x[i*xStep] / y[i*yStep]
		}
	case Gate:
		for i := range dst {
			dst[i] = x[i*xStep] * indicator[T](y[i*yStep] >= 0)
		}
	case Pow:
		for i := range dst {
			dst[i] = pow(x[i*xStep], y[i*yStep])
		}
	default:
		for i := range dst {
			dst[i] = indicator[T](compare(op, x[i*xStep], y[i*yStep]))
		}
	}
}

// pow spares a square, and its derivative, the cost of math.Pow.
func pow[T Float](x, y T) T {
	switch y {
	case 1:
		return x
	case 2:
		return x * x
	}
	return T(math.Pow(float64(x), float64(y)))
}

func compare[T Float](op Binary, x, y T) bool {
	switch op {
	case Less:
		return x < y
	case LessEq:
		return x <= y
	case Greater:
		return x > y
	case GreaterEq:
		return x >= y
	case Equal:
		return x == y
	default:
		return x != y
	}
}

func indicator[T Float](b bool) T { return T(bit(b)) }

// bit compiles without a branch.
func bit(b bool) (i int) {
	if b {
		i = 1
	}
	return i
}
