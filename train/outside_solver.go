package train

import (
	"reflect"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/tally"
	"github.com/basinopt/basin/solvers"
)

// A solver from outside basin need be no more than a gorgonia.Solver, and the manual promises that its passes are
// charged and that its Loss follows a Resize. This file has what that takes. basin's own solvers need none of it.

// isOwn reports whether the solver, and any that it hands its steps to, is one of package solvers.
func isOwn(solver gorgonia.Solver) bool {
	id := solvers.Identify(solver)
	return id != nil && (id.Base == nil || isOwn(id.Base))
}

// counted returns the solver's Step, which also tells the passes that an outside solver was seen to make over a graph.
func counted(solver gorgonia.Solver) func(*tally.Passes, []gorgonia.ValueGrad) (forward, backward int, err error) {
	if isOwn(solver) {
		return func(_ *tally.Passes, model []gorgonia.ValueGrad) (int, int, error) { return 0, 0, solver.Step(model) }
	}
	return func(passes *tally.Passes, model []gorgonia.ValueGrad) (int, int, error) {
		forward, backward := passes.Forward.Load(), passes.Backward.Load()
		err := solver.Step(model)
		return int(passes.Forward.Load() - forward), int(passes.Backward.Load() - backward), err
	}
}

// lossField returns the address of a solver's field Loss, or nil. An outside solver's is found by its name.
func lossField(solver gorgonia.Solver) **gorgonia.Node {
	if id := solvers.Identify(solver); id != nil {
		return id.Loss
	}
	fields := reflect.Indirect(reflect.ValueOf(solver))
	if fields.Kind() != reflect.Struct {
		return nil
	}
	field := fields.FieldByName("Loss")
	if !field.CanSet() {
		return nil
	}
	loss, _ := reflect.TypeAssert[**gorgonia.Node](field.Addr())
	return loss
}
