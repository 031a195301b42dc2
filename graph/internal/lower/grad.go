package lower

import (
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"slices"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
)

// Grad adds a node for the gradient of a scalar in each of wrt.
func Grad(cost *gorgonia.Node, wrt gorgonia.Nodes) (gradients gorgonia.Nodes, err error) {
	defer Recovered(&err, "cannot differentiate")
	switch {
	case cost == nil || len(wrt) == 0 || slices.Contains(wrt, nil):
		return nil, errors.New("Grad needs a cost, and at least one node to differentiate it in")
	case isStatement(cost) || ir.Size(declared(cost)) != 1 || !isFloat(cost):
		return nil, fmt.Errorf("Grad needs a cost that is one float, but %s has shape %v; take its Sum, which gives each sample the gradient of its own entry", cost.Name(), cost.Shape())
	}
	under := setOf(ancestry(cost))
	for _, x := range wrt {
		switch {
		case !under[x]:
			return nil, fmt.Errorf("the cost does not depend on %s", x.Name())
		case x.Dtype() != cost.Dtype():
			return nil, fmt.Errorf("%s is %v, but the cost is %v", x.Name(), x.Dtype(), cost.Dtype())
		}
	}
	op := &gradientOp{wrt: slices.Clone(wrt)}
	for _, x := range wrt {
		n, err := gorgonia.ApplyOp(op, cost, x)
		if err != nil {
			return nil, err
		}
		gradients = append(gradients, n)
	}
	return gradients, nil
}

// A gradientOp is the gradient of its first operand in its second. Only the compiler can compute it.
type gradientOp struct {
	wrt gorgonia.Nodes // all that share one backward pass; nil for the zero that SymDiff returns
}

func (*gradientOp) Arity() int           { return 2 }
func (*gradientOp) ReturnsPtr() bool     { return false }
func (*gradientOp) CallsExtern() bool    { return false }
func (*gradientOp) OverwritesInput() int { return -1 }
func (*gradientOp) DiffWRT(int) []bool   { return []bool{true, false} }

func (*gradientOp) Type() hm.Type {
	return hm.NewFnType(hm.TypeVariable('a'), hm.TypeVariable('b'), hm.TypeVariable('b'))
}

func (*gradientOp) InferShape(operands ...gorgonia.DimSizer) (tensor.Shape, error) {
	shape, _ := operands[1].(tensor.Shape)
	return shape.Clone(), nil
}

func (op *gradientOp) String() string {
	if op.wrt == nil {
		return "∇∇"
	}
	return "∇"
}

func (op *gradientOp) WriteHash(h hash.Hash) { _, _ = h.Write([]byte(op.String())) }

func (op *gradientOp) Hashcode() uint32 {
	h := fnv.New32a()
	op.WriteHash(h)
	return h.Sum32()
}

func (*gradientOp) Do(...gorgonia.Value) (gorgonia.Value, error) {
	return nil, errors.New("a node of graph.Grad runs only on the machines of basin's package graph; use graph.NewTapeMachine")
}

// SymDiff only leads Gorgonia's Grad on to the weights under the cost. The op counts as faulty,
// so a machine derives their gradients again.
func (*gradientOp) SymDiff(operands gorgonia.Nodes, _, gradient *gorgonia.Node) (gorgonia.Nodes, error) {
	zero, err := gorgonia.ApplyOp(new(gradientOp), gradient, operands[0])
	return gorgonia.Nodes{zero, nil}, err
}

func isGradientOp(n *gorgonia.Node) bool {
	_, ok := n.Op().(*gradientOp)
	return ok
}

// lowerGradient lowers a node of Grad, whose operands have been lowered.
func (b *builder) lowerGradient(op *gradientOp, n node) *ir.Value {
	x := operands(n.Node)[1]
	if op.wrt == nil {
		return b.filled(0, x)
	}
	if b.derived[op] == nil {
		var sources []*ir.Value
		for _, x := range op.wrt {
			sources = append(sources, b.lower(x, b.lowered))
		}
		b.derived[op] = adjoints{n.args[0].Base: b.filled(1, operands(n.Node)[0])}
		if err := b.reverse(b.derived[op], sources, nil); err != nil {
			panic(err)
		}
	}
	// A copy, since the gradients of two nodes may be one value, and each may be differentiated in.
	if g := b.orZero(b.derived[op][n.args[1].Base], x); !g.Boxed() {
		return b.Copy(g.As(n.shape...))
	}
	panic("graph.Grad needs the float type that most of the graph has")
}

// holdsGradients reports whether differentiating some nodes takes the derivative of a gradient.
func holdsGradients(order gorgonia.Nodes, gradients scope) bool {
	isGradient := func(n *gorgonia.Node) bool { return isGradientOp(n) || differentiated(n) != nil }
	if !slices.ContainsFunc(order, isGradient) {
		return false
	}
	under := make(set, len(gradients))
	for _, n := range slices.Backward(order) {
		if gradients[n] == nil && !under[n] {
			continue
		}
		if isGradient(n) {
			return true
		}
		for _, operand := range operands(n) {
			under[operand] = true
		}
	}
	return false
}

// propagateThroughGradients is propagate on the nodes' instructions.
func (b *builder) propagateThroughGradients(order gorgonia.Nodes, gradients scope, wants func(*gorgonia.Node) bool) error {
	var sources []*ir.Value
	found, fixed := adjoints{}, map[*ir.Value]bool{}
	for _, n := range order {
		v := b.lowered[n]
		if g := gradients[n]; g != nil {
			found[v], fixed[v] = b.add(found[v], g), !wants(n)
		}
		if v != nil && len(operands(n)) == 0 && isFloat(n) && wants(n) {
			sources = append(sources, v)
		}
	}
	if err := b.reverse(found, sources, fixed); err != nil {
		return err
	}
	for _, n := range order {
		switch v := b.lowered[n]; {
		case v == nil || !wants(n):
		case found[v] != nil:
			gradients[n] = found[v]
		case n.Op() == nil && isFloat(n): // as the last bias is in a gradient penalty
			gradients[n] = b.filled(0, n)
		}
	}
	return nil
}

var errSecondGrad = errors.New("gorgonia.Grad was called on a cost that holds a gradient from an earlier call, and so built a wrong derivative: " +
	"it skips every node that it has met before. Take the inner gradient with graph.Grad")

// checkSecondGrad refuses to compute any of Gorgonia's gradients once its Grad has met one of them.
func checkSecondGrad(order gorgonia.Nodes) error {
	i := slices.IndexFunc(order, func(n *gorgonia.Node) bool { return differentiated(n) != nil || madeByGrad(n) && computed(n) })
	if i < 0 {
		return nil
	}
	all := order[i].Graph().AllNodes() // in the order built
	for _, d := range all {
		// Gorgonia merges equal nodes, so a gradient may also be a node that was built before any cost.
		if differentiated(d) != nil && d.Deriv() != nil && d.ID() > append(costsAmong(all), d)[0].ID() {
			return errSecondGrad
		}
	}
	return nil
}

// checkGradientsUnder refuses a loss that holds a wrong gradient from Gorgonia's Grad. A machine
// would correct it, but needs the cost for that.
func (b *builder) checkGradientsUnder(order gorgonia.Nodes) error {
	for _, d := range order {
		for _, n := range differentiated(d) {
			if b.faulty(n) {
				return fmt.Errorf("the loss holds a gradient from gorgonia.Grad, whose derivative of %v is wrong; take that gradient with graph.Grad", n.Op())
			}
		}
	}
	return checkSecondGrad(order)
}
