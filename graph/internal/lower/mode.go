package lower

import (
	"errors"
	"reflect"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// evaluating returns a Do that runs a user's op in evaluation mode, and leaves it in
// the mode it had.
//
// TrainModeOp cannot be asked its mode. But an op that SetTraining(false) changes was
// training, and one that holds a flag and stays as it is was not.
func evaluating(op gorgonia.Op, modal gorgonia.TrainModeOp) func(...gorgonia.Value) (gorgonia.Value, error) {
	return func(inputs ...gorgonia.Value) (gorgonia.Value, error) {
		var states [3]opState
		for i := range states {
			if i > 0 {
				if err := modal.SetTraining(false); err != nil {
					return nil, err
				}
			}
			states[i].read(reflect.ValueOf(op), 4)
		}
		out, err := op.Do(inputs...)
		if wasTraining(states) {
			err = errors.Join(err, modal.SetTraining(true))
		}
		return out, err
	}
}

// wasTraining judges an op by its state at first, and after one and two calls of
// SetTraining(false). What changes both times is a count, not a mode.
func wasTraining(s [3]opState) bool {
	if !s[0].hasFlag || len(s[0].fields) != len(s[1].fields) || len(s[1].fields) != len(s[2].fields) {
		return true // the mode is out of sight, and training is the default
	}
	for i, first := range s[0].fields {
		if first != s[1].fields[i] && s[1].fields[i] == s[2].fields[i] {
			return true
		}
	}
	return false
}

// An opState lists the flags and integers within an op.
type opState struct {
	fields  []uint64
	hasFlag bool
}

func (s *opState) read(v reflect.Value, depth int) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		s.fields, s.hasFlag = append(s.fields, 0), true
		if v.Bool() {
			s.fields[len(s.fields)-1] = 1
		}
	case v.CanInt():
		s.fields = append(s.fields, uint64(v.Int()))
	case v.CanUint():
		s.fields = append(s.fields, v.Uint())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			s.read(v.Field(i), depth)
		}
	case (kind == reflect.Pointer || kind == reflect.Interface) && depth > 0 && v.Type() != reflect.TypeFor[*tensor.Dense]():
		s.read(v.Elem(), depth-1)
	}
}

// training reports an op's mode, and has the program go stale when it changes.
func (b *builder) training(flag *bool) bool {
	if b.evaluation {
		return false
	}
	now := *flag
	b.stale = append(b.stale, func() bool { return *flag != now })
	return now
}
