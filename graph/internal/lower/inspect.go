package lower

import (
	"reflect"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// This file reads the unexported types and fields of Gorgonia's ops, as of v0.9.18.

// pointerTo returns the address of an unexported field of type T.
func pointerTo[T any](field reflect.Value) *T {
	if field.Type() != reflect.TypeFor[T]() {
		panic("Gorgonia's " + field.Type().String() + " is not what v0.9.18 had; basin needs that version")
	}
	return (*T)(field.Addr().UnsafePointer())
}

// A builtin is one of Gorgonia's own ops, opened for reading. Its kind is the
// name of its type, and is empty for any other op.
type builtin struct {
	op     gorgonia.Op
	kind   string
	fields reflect.Value
}

func inspect(op gorgonia.Op) builtin {
	if op == nil {
		return builtin{}
	}
	fields := reflect.Indirect(reflect.ValueOf(op))
	kind, named := strings.CutPrefix(fields.Type().String(), "gorgonia.")
	if !named || fields.Type().PkgPath() != "gorgonia.org/gorgonia" {
		return builtin{op: op}
	}
	return builtin{op, kind, fields}
}

func (b builtin) int(name string) int       { return int(b.fields.FieldByName(name).Int()) }
func (b builtin) bool(name string) bool     { return b.fields.FieldByName(name).Bool() }
func (b builtin) float(name string) float64 { return b.fields.FieldByName(name).Float() }

func (b builtin) ints(name string) []int {
	field := b.fields.FieldByName(name)
	out := make([]int, field.Len())
	for i := range out {
		out[i] = int(field.Index(i).Int())
	}
	return out
}

func (b builtin) constant() bool { return b.kind == "constantScalar" || b.kind == "constantTensor" }

// unaryNames holds what each function's op prints.
var unaryNames = [...]string{
	kernel.Abs: "abs", kernel.Sign: "sign", kernel.Ceil: "ceil", kernel.Floor: "floor",
	kernel.Sin: "sin", kernel.Cos: "cos", kernel.Exp: "exp", kernel.Log: "ln", kernel.Log2: "log2",
	kernel.Neg: "neg", kernel.Square: "square", kernel.Sqrt: "sqrt", kernel.Inverse: "inv",
	kernel.InverseSqrt: "invSqrt", kernel.Cube: "cube", kernel.Tanh: "tanh", kernel.Sigmoid: "sigmoid",
	kernel.Log1p: "log1p", kernel.Expm1: "expm1", kernel.Softplus: "softplus",
}

func (b builtin) unary() (kernel.Unary, bool) {
	if b.kind != "elemUnaryOp" {
		return 0, false
	}
	op := slices.Index(unaryNames[:], b.op.String())
	return kernel.Unary(op), op >= 0
}

func (b builtin) binary() (kernel.Binary, bool) {
	if b.kind != "elemBinOp" {
		return 0, false
	}
	inGorgoniasOrder := [...]kernel.Binary{
		kernel.Add, kernel.Sub, kernel.Mul, kernel.Div, kernel.Pow,
		kernel.Less, kernel.Greater, kernel.LessEq, kernel.GreaterEq, kernel.Equal, kernel.NotEqual,
	}
	return inGorgoniasOrder[b.fields.Field(0).Elem().Field(0).Uint()], true
}

// productKind follows the order of Gorgonia's own list.
type productKind uint64

const (
	matrixMatrix productKind = iota
	matrixVector
	innerProduct
	outerProduct
	batchedProduct
)

func (b builtin) product() (kind productKind, transposeA, transposeB bool) {
	return productKind(b.fields.FieldByName("āBinaryOperator").Uint()), b.bool("transA"), b.bool("transB")
}

func (b builtin) axes() []int    { return b.ints("along") }
func (b builtin) axis() int      { return b.int("along") }
func (b builtin) pattern() []int { return b.ints("pattern") }

func (b builtin) coordinates() []int       { return b.ints("coordinates") }
func (b builtin) contractedAxes() [2][]int { return [2][]int{b.ints("aAxes"), b.ints("bAxes")} }

func (b builtin) sparsemaxAxis(rank int) int { return (b.int("axis") + rank) % rank }

func (b builtin) groupNorm() (groups int, epsilon float64) {
	return b.int("numGroups"), b.float("epsilon")
}

func (b builtin) reduction() gorgonia.Reduction {
	return gorgonia.Reduction(b.fields.FieldByName("reduction").Uint())
}

func (b builtin) lookupAxis() int { return b.int("axis") }
func (b builtin) concatAxis() int { return b.int("axis") }
func (b builtin) sizeAxis() int   { return b.int("axis") }

// span returns a reader of the op's range, which UnsafeLet may replace.
func (b builtin) span() func() span {
	op := b.op.(interface{ IsSlice() tensor.Slice })
	return func() span {
		s := op.IsSlice()
		if s == nil || s.End() <= s.Start() {
			return span{}
		}
		return span{s.Start(), s.End(), s.Step()}
	}
}

// softmax returns the axis that Gorgonia's forward pass normalises.
func (b builtin) softmax(shape tensor.Shape) (axis int, log bool) {
	switch axis = b.int("axis"); {
	case axis == -1 && shape.IsColVec():
		axis = 0
	case axis < 0:
		axis += len(shape)
	}
	return axis, b.bool("isLog")
}

func (b builtin) dropout() (probability float64, training *bool) {
	return b.float("probability"), pointerTo[bool](b.fields.FieldByName("isTraining"))
}

func (b builtin) draw() ir.Draw {
	return ir.Draw{Kind: ir.Distribution(b.fields.FieldByName("which").Uint()), A: b.float("a"), B: b.float("b")}
}

// window describes an im2col or pooling op, or its gradient.
func (b builtin) window(image []int, outH, outW int) kernel.Window {
	w := kernel.Window{
		Batch: image[0], Channels: image[1], Height: image[2], Width: image[3], OutH: outH, OutW: outW,
		KernelH: b.int("h"), KernelW: b.int("w"), StrideH: b.int("strideH"), StrideW: b.int("strideW"),
		DilationH: 1, DilationW: 1,
	}
	switch {
	case b.kind == "im2colOp" || b.kind == "col2imOp":
		w.PadH, w.PadW = b.int("padH"), b.int("padW")
		w.DilationH, w.DilationW = b.int("dilationH"), b.int("dilationW")
	case b.bool("explicitPadding"): // Gorgonia puts the south and east padding first
		w.PadH, w.PadW = b.int("padSouth"), b.int("padEast")
	default:
		w.PadH, w.PadW = b.int("padNorth"), b.int("padWest")
	}
	return w
}

// NormState is the inside of a BatchNormOp.
type NormState struct {
	Momentum, epsilon float64
	mode              *bool
	Mean, Variance    *tensor.Dense
	Scale             *tensor.Dense // scratch that every run of the op fills
}

func (b builtin) batchNorm() NormState {
	dense := func(name string) *tensor.Dense { return *pointerTo[*tensor.Dense](b.fields.FieldByName(name)) }
	return NormState{
		Momentum: b.float("momentum"), epsilon: b.float("epsilon"),
		mode: pointerTo[bool](b.fields.FieldByName("training")),
		Mean: dense("runningMean"), Variance: dense("runningVariance"), Scale: dense("alpha"),
	}
}

// destination returns where a Read puts its value.
func (b builtin) destination() *gorgonia.Value {
	into := reflect.New(b.fields.Type()).Elem()
	into.Set(b.fields)
	return *pointerTo[*gorgonia.Value](into.FieldByName("into"))
}
