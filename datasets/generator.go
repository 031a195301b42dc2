package datasets

import "errors"

// A Generator makes fresh examples for every batch.
type Generator[T Float] struct {
	Features int // values in a row of x
	Classes  int // 0 for regression

	// Draw fills x with len(y) rows and y with their targets. The same seed must give the same rows.
	Draw func(x, y []T, seed uint64)
}

func (*Generator[T]) source() {}

// Check reports whether the generator can be drawn from.
func (g *Generator[T]) Check() error {
	if g == nil || g.Draw == nil || g.Features <= 0 || g.Classes < 0 {
		return errors.New("datasets: a generator needs a Draw function and a positive number of Features")
	}
	return nil
}

// Sample draws a set of the given number of rows.
func (g *Generator[T]) Sample(rows int, seed uint64) *Set[T] {
	if rows <= 0 || g.Check() != nil {
		return nil
	}
	s := &Set[T]{X: make([]T, rows*g.Features), Y: make([]T, rows), Features: g.Features, Classes: g.Classes}
	g.Draw(s.X, s.Y, seed)
	return s
}
