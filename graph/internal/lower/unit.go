// Package lower turns Gorgonia's nodes into instructions. It is the only code that
// knows Gorgonia's type names, unexported fields and faults.
package lower

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A Unit is lowered code, and what ties it to its graph.
type Unit struct {
	ir.Code
	Inputs []Input
	Calls  map[*ir.Value]Call
	Norms  []*Norm

	stale []func() bool // each reports a change in something that was compiled in
}

// An Input is a node whose value must be found before each run.
type Input struct {
	Node  *gorgonia.Node
	Value *ir.Value
}

// A Call is what an OpCall runs.
type Call struct {
	Do       func(...gorgonia.Value) (gorgonia.Value, error)
	Func     *Func  // instead of Do
	Scalar   []bool // which operands Gorgonia passes as scalars
	Internal bool   // plumbing of the compiler's own, not an op of the graph
}

// Stale reports whether a slice's range or a layer's mode has changed since the
// graph was lowered.
func (u *Unit) Stale() bool {
	return slices.ContainsFunc(u.stale, func(changed func() bool) bool { return changed() })
}

// Recovered turns a panic into an error. Gorgonia panics on graphs and values it
// cannot handle, and so does this package's lowering, whose callers recover.
func Recovered(err *error, doing string) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%s: %v", doing, p)
	}
}

func must[R any](result R, err error) R {
	if err != nil {
		panic(err)
	}
	return result
}
