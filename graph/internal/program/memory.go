package program

import (
	"cmp"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/tally"
	"github.com/basinopt/basin/internal/workspace"
)

// leastBorrowed is the working memory, in elements for each instruction, from which a program borrows it.
// Less takes about as much room as the instructions do, and pointing them at another buffer would slow a step.
const leastBorrowed = 256

// poolFor returns the pool that code from a graph should borrow from, or nil if it should keep its own memory.
func poolFor(code *ir.Code, g *gorgonia.ExprGraph, config Config) *workspace.Pool {
	if code.Memory < leastBorrowed*len(code.Values) && !config.Device.Remote() { // a GPU needs only the new address
		return nil
	}
	return cmp.Or(tally.Of(g).Workspace.Load(), config.Workspace)
}

// activationLimit returns, in elements, the limit that a graph's owner has set.
func activationLimit(g *gorgonia.ExprGraph, dtype tensor.Dtype) int {
	size := int64(dtype.Size())
	return int((tally.Of(g).ActivationLimit.Load() + size - 1) / size)
}

// acquire finds the program its working memory.
func (p *Program[T]) acquire() (err error) {
	elements := p.unit.Memory
	if p.queued != nil {
		elements = p.queued.Memory()
	}
	if p.pool != nil {
		p.memory, err = p.pool.Get(p.backend, elements)
	} else {
		p.memory, err = p.backend.Allocate(elements)
	}
	if err == nil {
		p.executable.Use(p.memory)
	}
	return err
}

// Release forgets the last run, and gives back the memory that the program has borrowed.
func (p *Program[T]) Release() {
	if p.setUp = false; p.pool != nil {
		p.Free()
	}
}

// Free is Release, and also frees memory that is the program's own. A later Start finds it new memory.
func (p *Program[T]) Free() {
	if p.setUp = false; p.memory == nil {
		return
	}
	p.executable.Use(nil)
	if p.pool != nil {
		p.pool.Put(p.memory)
	} else {
		p.memory.Free()
	}
	p.memory = nil
}
