package catalog

import (
	"fmt"
	"reflect"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

func identityText(solver gorgonia.Solver) string {
	id := solvers.Identify(solver)
	set := map[string]bool{"steps": id.Steps != nil && *id.Steps != 0}
	for name, schedule := range id.Schedules {
		set[name] = *schedule != nil
	}
	return fmt.Sprint(id.Values, set, len(id.Groups), id.Base != nil)
}

// A field that an identity forgets would let a checkpoint carry on under other settings.
func TestEveryFieldOfASolverIsInItsIdentity(t *testing.T) {
	for _, e := range Solvers() {
		p, s := parsed(t, smallProblem, e.Name)
		made, err := s.New(Run{Model: instanceOf(t, p, 1).Model, Steps: 10})
		if err != nil || solvers.Identify(made) == nil {
			t.Fatalf("%s has no identity; error %v", e.Name, err)
		}
		kind := reflect.TypeOf(made).Elem()
		unset := identityText(reflect.New(kind).Interface().(gorgonia.Solver))
		for field := range kind.Fields() {
			if !field.IsExported() || field.Name == "Loss" || field.Name == "Threads" {
				continue
			}
			solver := reflect.New(kind)
			if fill(solver.Elem().FieldByIndex(field.Index)); identityText(solver.Interface().(gorgonia.Solver)) == unset {
				t.Errorf("the identity of %s lacks %s", kind, field.Name)
			}
		}
	}
}

func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("x")
	case reflect.Array:
		fill(v.Index(0))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Func:
		v.Set(reflect.ValueOf(solvers.Constant(1)))
	case reflect.Interface:
		v.Set(reflect.ValueOf(new(solvers.SGD)))
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestATypeThatEmbedsASolverHasNoIdentity(t *testing.T) {
	type mine struct {
		*solvers.Adam
		_ []int // so that it cannot be compared
	}
	if solvers.Identify(mine{Adam: new(solvers.Adam)}) != nil || solvers.Identify(nil) != nil {
		t.Error("it passed for one of basin's")
	}
}
