package lower

import (
	"cmp"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/kernel"
)

// Warnings describes the places where Gorgonia seems to have built another graph than
// its user wrote. By then the intent is lost, so none of them can be put right.
func Warnings(roots ...*gorgonia.Node) (warnings []string) {
	slicings := map[*gorgonia.Node]*slicing{}
	var wide gorgonia.Nodes
	order := ancestry(roots...)
	for _, n := range order {
		switch op := inspect(n.Op()); {
		case op.kind == "elemUnaryOp" && takesLogSoftMaxForProbability(n):
			warnings = append(warnings, "Log has turned a SoftMax node into a log-softmax for its other readers too, such as Log2 or the other half of BinaryXent; use layers.SoftMax or layers.CrossEntropy")
		case op.kind == "elemUnaryOp" && gorgoniasLogSumExp(n):
			warnings = append(warnings, "Gorgonia's LogSumExp adds the maximum inside the logarithm, which is wrong; use layers.LogSumExp")
		case op.kind == "sliceOp" && declared(operands(n)[0])[op.axis()] > 256 && !madeByGrad(n):
			whole := operands(n)[0]
			if slicings[whole] == nil {
				slicings[whole], wide = &slicing{axis: op.axis()}, append(wide, whole)
			}
			slicings[whole].add(op)
		}
	}
	for _, n := range order {
		for _, operand := range operands(n) {
			if s := slicings[operand]; s != nil && !isStatement(n) && !slices.Contains([]string{"sliceOp", "sliceIncrOp", "sizeOp"}, inspect(n.Op()).kind) && !madeByGrad(n) {
				s.otherwiseRead = true
			}
		}
	}
	for _, whole := range wide {
		if s := slicings[whole]; s.wrapsAround(whole) {
			warnings = append(warnings, fmt.Sprintf("only the first %d entries of axis %d of %s %v are sliced. Gorgonia takes slices whose bounds "+
				"differ by a multiple of 256 for one node; if you sliced the rest too, Reshape first so that no bound passes 255",
				s.covered, s.axis, whole.Name(), whole.Shape()))
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// A slicing sums up the slices of one node.
type slicing struct {
	axis, count, covered, end int
	otherwiseRead             bool
}

func (s *slicing) add(op builtin) {
	span := op.span()()
	s.otherwiseRead = s.otherwiseRead || op.axis() != s.axis || span.step > 1 || span.end == 0
	s.count, s.covered, s.end = s.count+1, s.covered+span.end-span.start, max(s.end, span.end)
}

// wrapsAround reports whether the slices tile whole's axis just until their hashes repeat.
// One slice of an input is no sign: that is how a table of positions is cut to length.
func (s *slicing) wrapsAround(whole *gorgonia.Node) bool {
	extent := declared(whole)[s.axis]
	return !s.otherwiseRead && s.covered == s.end && s.end%256 == 0 && s.end < extent &&
		extent%max(1, s.covered/s.count) == 0 && (s.count > 1 || whole.Op() != nil)
}

// under returns the first operand of n if n applies f, and otherwise nil.
func under(n *gorgonia.Node, f kernel.Unary) *gorgonia.Node {
	if n != nil {
		if got, ok := inspect(n.Op()).unary(); ok && got == f {
			return operands(n)[0]
		}
	}
	return nil
}

func kindOf(n *gorgonia.Node) string {
	if n == nil {
		return ""
	}
	return inspect(n.Op()).kind
}

// takesLogSoftMaxForProbability matches log(1 − p) and log₂ p.
func takesLogSoftMaxForProbability(n *gorgonia.Node) bool {
	p := cmp.Or(under(under(n, kernel.Log1p), kernel.Neg), under(n, kernel.Log2))
	if kindOf(p) != "softmaxOp" {
		return false
	}
	_, log := inspect(p.Op()).softmax(declared(p))
	return log
}

// gorgoniasLogSumExp matches Log(Sum(Exp(…)) + Max(…)).
func gorgoniasLogSumExp(n *gorgonia.Node) bool {
	sum := under(n, kernel.Log)
	if kindOf(sum) != "elemBinOp" {
		return false
	}
	f, _ := inspect(sum.Op()).binary()
	total, top := operands(sum)[0], operands(sum)[1]
	return f == kernel.Add && kindOf(top) == "maxOp" && kindOf(total) == "sumOp" && under(operands(total)[0], kernel.Exp) != nil
}
