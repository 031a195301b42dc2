package compiler

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
)

// caller binds an Op.Do. Ops may overwrite, reshape or return their operands, so
// each run hands them fresh copies.
func (m *memory[T]) caller(v *value) func() {
	operands := make([]func() (gorgonia.Value, error), len(v.args))
	for i, w := range v.args {
		operands[i] = m.cloner(w, v.call.scalar[i])
	}
	box, dst, size := m.boxes[v], m.of[v], v.size()
	var spare []T
	run := func() (err error) {
		defer recovered(&err, "panic")
		inputs := make([]gorgonia.Value, len(operands))
		for i, operand := range operands {
			if inputs[i], err = operand(); err != nil {
				return err
			}
		}
		result, err := v.call.do(inputs...)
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
		copy(*dst, data)
		return err
	}
	return func() {
		if m.err != nil {
			return
		}
		if err := run(); err != nil {
			m.err = fmt.Errorf("op %s: %w", v.call.name, err)
		}
	}
}

func (m *memory[T]) cloner(w view, scalar bool) func() (gorgonia.Value, error) {
	if box := m.boxes[w.base]; box != nil {
		return func() (gorgonia.Value, error) {
			if t, ok := (*box).(*tensor.Dense); ok && t.IsMaterializable() {
				return t.Materialize(), nil
			}
			return gorgonia.CloneValue(*box)
		}
	}
	source := m.dense(w)
	return func() (gorgonia.Value, error) {
		v, data := newValue[T](w.shape, scalar)
		copy(data, source())
		return v, nil
	}
}

func (m *memory[T]) truth(v *value) func() {
	x := m.dense(v.args[0])
	if len(v.shape) == 0 {
		out := new(gorgonia.B)
		*m.boxes[v] = out
		return func() { *out = x()[0] != 0 }
	}
	out := make([]bool, v.size())
	*m.boxes[v] = tensor.New(tensor.WithShape(v.shape...), tensor.WithBacking(out))
	return func() {
		for i, e := range x() {
			out[i] = e != 0
		}
	}
}
