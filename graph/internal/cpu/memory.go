package cpu

import (
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/workspace"
)

// A buffer is working memory on Go's heap.
type buffer[T kernel.Float] struct{ data []T }

func (b *buffer[T]) Len() int { return len(b.data) }
func (b *buffer[T]) Free()    { b.data = nil }

func (device[T]) Allocate(n int) (workspace.Buffer, error) {
	return &buffer[T]{kernel.Allocate[T](n)}, nil
}

func (device[T]) Owns(b workspace.Buffer) bool {
	_, ok := b.(*buffer[T])
	return ok
}

// A place is where a value lies in the working memory.
type place[T kernel.Float] struct {
	slice        *[]T
	offset, size int
}

func (p *executable[T]) Use(memory workspace.Buffer) {
	b, _ := memory.(*buffer[T])
	for _, at := range p.places {
		if *at.slice = nil; b != nil {
			*at.slice = b.data[at.offset:][:at.size]
		}
	}
}
