package lower

import (
	"reflect"
	"sync"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// The places of the unexported fields of a Node, as of Gorgonia v0.9.18.
var (
	childrenField = nodeField[gorgonia.Nodes]("children")
	shapeField    = nodeField[tensor.Shape]("shape")
	derivOfField  = nodeField[gorgonia.Nodes]("derivOf")
	groupField    = nodeField[string]("group")
	nameField     = nodeField[string]("name")
	valueField    = nodeField[gorgonia.Value]("boundTo")
)

// A field is the offset of a Node's field of type T, or negative if there is none.
type field[T any] int

func nodeField[T any](name string) field[T] {
	f, ok := reflect.TypeFor[gorgonia.Node]().FieldByName(name)
	if !ok || f.Type != reflect.TypeFor[T]() {
		return -1
	}
	return field[T](f.Offset)
}

func (f field[T]) of(n *gorgonia.Node) *T {
	if f < 0 {
		panic("Gorgonia's Node is not what v0.9.18 had; basin needs that version")
	}
	return (*T)(unsafe.Add(unsafe.Pointer(n), f))
}

// operands returns a node's children. ExprGraph.From does too, but it scans the
// graph for each node and writes to a cache in it.
func operands(n *gorgonia.Node) gorgonia.Nodes { return *childrenField.of(n) }

// declared returns the shape that Gorgonia gave a node. It is not a copy.
func declared(n *gorgonia.Node) []int { return *shapeField.of(n) }

// madeByGrad reports whether differentiation produced n as some node's gradient.
func madeByGrad(n *gorgonia.Node) bool {
	group := *groupField.of(n)
	return group == "gradients" || group == "undifferentiated nodes"
}

// differentiated returns the nodes whose gradient Grad has made n. A constant is nobody's.
func differentiated(n *gorgonia.Node) gorgonia.Nodes {
	if len(operands(n)) == 0 {
		return nil
	}
	return *derivOfField.of(n)
}

func isStatement(n *gorgonia.Node) bool { return n.Type() == nil }

// computed reports whether n is the result of an op, and no constant.
func computed(n *gorgonia.Node) bool {
	return n.Op() != nil && !isStatement(n) && (len(operands(n)) > 0 || !inspect(n.Op()).constant())
}

// HasOwnGradient reports whether n holds a gradient beside its value, as a dual value does.
func HasOwnGradient(n *gorgonia.Node) bool { return *valueField.of(n) != n.Value() }

// Bind makes v the value of a computed node, whichever its shape. Unless told to
// keep it, the node loses a gradient of its own.
func Bind(n *gorgonia.Node, v gorgonia.Value, keepGradient bool) {
	at := valueField.of(n)
	if keepGradient && HasOwnGradient(n) {
		at = pointerTo[gorgonia.Value](reflect.ValueOf(*at).Elem().Field(0))
	}
	*at = v
}

// dualType is that of a value with its gradient, which Gorgonia does not export.
var dualType = sync.OnceValue(func() reflect.Type {
	n := gorgonia.NewScalar(gorgonia.NewGraph(), tensor.Float64, gorgonia.WithValue(0.0), gorgonia.WithGrad(0.0))
	return reflect.TypeOf(*valueField.of(n)).Elem()
})

// BindGradient gives a node that has a value a gradient of its own. WithGrad would
// too, after inferring both their types.
func BindGradient(n *gorgonia.Node, gradient gorgonia.Value) {
	at := valueField.of(n)
	if !HasOwnGradient(n) {
		dual := reflect.New(dualType())
		*pointerTo[gorgonia.Value](dual.Elem().Field(0)), *at = *at, dual.Interface().(gorgonia.Value)
	}
	*pointerTo[gorgonia.Value](reflect.ValueOf(*at).Elem().Field(1)) = gradient
}

// Holds reports whether a computed node has a value.
func Holds(n *gorgonia.Node) bool { return *valueField.of(n) != nil }

// Unbind takes the values from the computed nodes. Gorgonia's own way also hands
// their tensors to a pool, while a user may still hold them.
func Unbind(nodes gorgonia.Nodes) {
	for _, n := range nodes {
		if computed(n) {
			Bind(n, nil, false)
		}
	}
}
