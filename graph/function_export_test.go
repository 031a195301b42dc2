package graph

// FewestRows returns the number of rows that a call with one row computes.
func (f *Function[T]) FewestRows() int { return f.sizes[0].Rows }
