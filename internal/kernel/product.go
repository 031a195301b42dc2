package kernel

// Strides places element (i, j) of a matrix at i*Row + j*Col.
type Strides struct{ Row, Col int }

// A Product multiplies matrices of fixed shapes and layouts.
type Product[T Float] struct {
	m, n, k int
	a, b    Strides
}

// NewProduct plans the product of an m×k and a k×n matrix. No stride may be negative.
func NewProduct[T Float](m, n, k int, a, b Strides, _ *Pool) *Product[T] {
	return &Product[T]{m, n, k, a, b}
}

// Run overwrites the row-major matrix c with a·b. It must overlap neither.
func (p *Product[T]) Run(c, a, b []T) {
	for i := range p.m {
		for j := range p.n {
			var sum T
			for l := range p.k {
				sum += a[i*p.a.Row+l*p.a.Col] * b[l*p.b.Row+j*p.b.Col]
			}
			c[i*p.n+j] = sum
		}
	}
}
