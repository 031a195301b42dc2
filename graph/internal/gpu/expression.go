package gpu

import (
	"fmt"
	"maps"
	"math"
	"strings"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A writer writes one kernel. Addresses and the outermost extent are its arguments, so that
// the layers of a model, the steps of a recurrence and batches of any size share their kernels.
type writer struct {
	body       strings.Builder
	depth      int
	parameters []string
	args       []argument
	address    func(ir.View) argument

	chain     *ir.Chain // whose values it computes, where it would load any other
	width     int       // if not 0, index i is r*width + j
	pointers  map[argument]string
	known     map[element]string // the variables in scope
	variables int
	huge      bool // some index needs 64 bits
}

// An element is one of a value, at an index in C.
type element struct {
	value *ir.Value
	index string
}

func elementOf(v *ir.Value, index string) element {
	if v.Size() == 1 {
		index = "0"
	}
	return element{v, index}
}

func (c *compiler[T]) newWriter(chain *ir.Chain) *writer {
	return &writer{address: c.at, chain: chain, pointers: map[argument]string{}, known: map[element]string{}}
}

func (k *writer) line(format string, args ...any) {
	k.body.WriteString(strings.Repeat("\t", k.depth+1) + fmt.Sprintf(format, args...) + "\n")
}

// scope writes a statement that governs a block.
func (k *writer) scope(head string, block func()) {
	outside := maps.Clone(k.known)
	k.line("%s {", head)
	k.depth++
	block()
	k.depth, k.known = k.depth-1, outside
	k.line("}")
}

func (k *writer) variable(prefix, kind, value string) string {
	k.variables++
	name := fmt.Sprint(prefix, k.variables)
	k.line("%s %s = %s;", kind, name, value)
	return name
}

func (k *writer) parameter(declaration string, a argument) {
	k.parameters, k.args = append(k.parameters, declaration), append(k.args, a)
}

// pointer returns the parameter that holds an address. What a kernel writes overlaps nothing else that it uses.
func (k *writer) pointer(kind string, a argument) string {
	if k.pointers[a] == "" {
		k.pointers[a] = fmt.Sprint("p", len(k.parameters))
		k.parameter(kind+" *__restrict__ "+k.pointers[a], a)
	}
	return k.pointers[a]
}

// each starts a kernel that has a team of threads for each of so many indices.
func (k *writer) each(index string, count, team int) {
	k.parameter("i64 count", numbers(count)[0])
	k.line("if (thread_index() / %d >= count) return;", team)
	k.line("const I %s = thread_index() / %d;", index, team)
}

func (k *writer) source(name string) string {
	index := "unsigned"
	if k.huge {
		index = "u64"
	}
	return fmt.Sprintf("typedef %s I;\nKERNEL %s(%s) {\n%s}", index, name, strings.Join(k.parameters, ", "), &k.body)
}

// locate returns how far from its first element a view has the one of an index.
func (k *writer) locate(w ir.View, index string) string {
	k.huge = k.huge || max(w.Size(), w.Locate(w.Size()-1)) > math.MaxInt32
	w = ir.Coalesce(w)[0]
	positions := make([]string, len(w.Shape))
	for axis, n := range w.Shape {
		if positions[axis] = index; axis < len(w.Shape)-1 {
			positions[axis] += fmt.Sprint(" / ", ir.Size(w.Shape[axis+1:]))
		}
		if axis > 0 {
			positions[axis] += fmt.Sprint(" % ", n)
		}
	}
	if index == "i" && len(w.Shape) == 2 && w.Shape[1] == k.width {
		positions = []string{"r", "j"}
	}
	return offset(positions, w.Strides)
}

func offset(positions []string, strides []int) string {
	var terms []string
	for axis, position := range positions {
		if strides[axis] == 1 {
			terms = append(terms, position)
		} else if strides[axis] > 1 {
			terms = append(terms, fmt.Sprint(position, " * ", strides[axis]))
		}
	}
	if terms == nil {
		return "0"
	}
	return strings.Join(terms, " + ")
}

// read returns an expression for a view's element of an index.
func (k *writer) read(w ir.View, index string) string { return k.readAt(w, k.locate(w, index)) }

// readAt is read for the element at an offset from the view's first.
func (k *writer) readAt(w ir.View, at string) string {
	if k.huge = k.huge || w.Base.Size() > math.MaxInt32; k.chain == nil || w.Base.Chain != k.chain {
		return fmt.Sprintf("%s[%s]", k.pointer("const T", k.address(w)), at)
	}
	if w.Offset != 0 {
		at += fmt.Sprint(" + ", w.Offset)
	}
	if strings.Contains(at, " ") {
		at = k.variable("at", "const I", at)
	}
	return k.value(w.Base, at)
}

// value returns a variable that holds an element of one of the chain's values, and computes it if none is in scope.
func (k *writer) value(v *ir.Value, index string) string {
	e := elementOf(v, index)
	if name, ok := k.known[e]; ok {
		return name
	}
	if reduces(v) || v.Op == ir.OpProduct {
		panic("a chain reads " + v.Op.String() + " outside its own row")
	}
	operands := make([]string, len(v.Args))
	for i, w := range v.Args {
		operands[i] = k.read(w, e.index)
	}
	formula := strings.NewReplacer("$x", operands[0], "$y", operands[len(operands)-1]).Replace(formulaOf(v))
	k.known[e] = k.variable("v", "const T", formula)
	return k.known[e]
}

func formulaOf(v *ir.Value) string {
	switch v.Op {
	case ir.OpUnary:
		return unaries[v.Unary]
	case ir.OpBinary:
		return binaries[v.Binary]
	case ir.OpLarger:
		return "larger($x, $y)"
	case ir.OpSmaller:
		return "smaller($x, $y)"
	}
	return "$x"
}

var unaries = [...]string{
	kernel.Neg:         "-$x",
	kernel.Abs:         "fabs($x)",
	kernel.Sign:        "copysign(T(1), $x)",
	kernel.Ceil:        "ceil($x)",
	kernel.Floor:       "floor($x)",
	kernel.Sin:         "sin($x)",
	kernel.Cos:         "cos($x)",
	kernel.Exp:         "exp($x)",
	kernel.Log:         "log($x)",
	kernel.Log2:        "log2($x)",
	kernel.Square:      "$x * $x",
	kernel.Sqrt:        "sqrt($x)",
	kernel.Inverse:     "1 / $x",
	kernel.InverseSqrt: "1 / sqrt($x)",
	kernel.Cube:        "$x * $x * $x",
	kernel.Tanh:        "tanh($x)",
	kernel.Sigmoid:     "($x < 0 ? exp(-fabs($x)) : T(1)) / (1 + exp(-fabs($x)))",
	kernel.Log1p:       "log1p($x)",
	kernel.Expm1:       "expm1($x)",
	kernel.Softplus:    "larger($x, T(0)) + log1p(exp(-fabs($x)))",
}

var binaries = [...]string{
	kernel.Add:       "$x + $y",
	kernel.Sub:       "$x - $y",
	kernel.Mul:       "$x * $y",
	kernel.Div:       "$x / $y",
	kernel.Pow:       "$y == 1 ? $x : $y == 2 ? $x * $x : pow($x, $y)",
	kernel.Less:      "$x < $y",
	kernel.LessEq:    "$x <= $y",
	kernel.Greater:   "$x > $y",
	kernel.GreaterEq: "$x >= $y",
	kernel.Equal:     "$x == $y",
	kernel.NotEqual:  "$x != $y",
	kernel.Gate:      "$x * T($y >= 0)",
}
