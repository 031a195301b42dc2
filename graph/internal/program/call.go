package program

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/dense"
)

// host binds an instruction that no kernel runs.
func (p *Program[T]) host(v *ir.Value, access backend.Access[T]) func() error {
	switch v.Op {
	case ir.OpBox:
		x, box := access(v.Args[0]), p.boxes[v]
		*box = dense.Zero(v.Foreign, v.Shape)
		return func() error { return dense.SetNumbers(*box, x()) }
	case ir.OpUnbox:
		dst, box := access(v.Whole()), p.boxes[v.Args[0].Base]
		return func() error { return dense.Numbers(dst(), *box) }
	}
	if f := p.unit.Calls[v].Func; f != nil {
		return p.funcCaller(f, v, access)
	}
	return p.caller(v, access)
}

// caller binds an Op.Do. Ops may overwrite, reshape or return their operands, so
// each run hands them fresh copies.
func (p *Program[T]) caller(v *ir.Value, access backend.Access[T]) func() error {
	call := p.unit.Calls[v]
	operands := make([]func() (gorgonia.Value, error), len(v.Args))
	for i, w := range v.Args {
		operands[i] = p.cloner(access, w, call.Scalar[i])
	}
	box, dst, size := p.boxes[v], access(v.Whole()), v.Size()
	var spare []T
	run := func() (err error) {
		defer lower.Recovered(&err, "panic")
		inputs := make([]gorgonia.Value, len(operands))
		for i, operand := range operands {
			if inputs[i], err = operand(); err != nil {
				return err
			}
		}
		result, err := call.Do(inputs...)
		switch {
		case err != nil:
			return err
		case result == nil:
			return errors.New("it returned no value")
		case box != nil:
			*box = result
			return nil
		}
		data, err := dense.Read(result, size, &spare)
		copy(dst(), data)
		return err
	}
	return func() error {
		if err := run(); err != nil {
			return fmt.Errorf("op %s: %w", v.Label, err)
		}
		return nil
	}
}

func (p *Program[T]) cloner(access backend.Access[T], w ir.View, scalar bool) func() (gorgonia.Value, error) {
	if box := p.boxes[w.Base]; box != nil {
		return func() (gorgonia.Value, error) {
			if t, ok := (*box).(*tensor.Dense); ok && t.IsMaterializable() {
				return t.Materialize(), nil
			}
			return gorgonia.CloneValue(*box)
		}
	}
	source := access(w)
	return func() (gorgonia.Value, error) {
		v, data := dense.New[T](w.Shape, scalar)
		copy(data, source())
		return v, nil
	}
}
