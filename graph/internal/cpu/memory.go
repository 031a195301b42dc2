package cpu

import (
	"runtime/debug"

	"github.com/basinopt/basin/internal/kernel"
)

// largeBlock is the number of values from which an outgrown block is worth a collection.
const largeBlock = 1 << 21

// acquire finds the program its memory, unless it has it. A program over frozen
// matrices borrows it from the first.
func (p *Program[T]) acquire() {
	if p.memory != nil {
		return
	}
	size := p.code.Memory
	if p.lender != nil {
		block := p.borrow()
		if block != nil && len(block) >= size {
			p.settle(block)
			return
		}
		if len(block) < largeBlock {
			size = max(size, len(block)+len(block)/4) // so that few blocks become garbage while batches grow
		} else {
			debug.FreeOSMemory() // the new block does not fit where the old one lay, which would stay resident beside it
		}
	}
	p.settle(kernel.Allocate[T](size))
}

func (p *Program[T]) borrow() (block []T) {
	spare := &p.lender.Spare
	spare.Lock()
	defer spare.Unlock()
	if last := len(spare.Blocks) - 1; last >= 0 {
		block = *any(&spare.Blocks[last]).(*[]T)
		spare.Blocks[last], spare.Blocks = nil, spare.Blocks[:last]
	}
	return block
}

// Release gives back the memory that the program has borrowed. Only a run from the
// first phase on may follow.
func (p *Program[T]) Release() {
	if p.lender == nil || p.memory == nil {
		return
	}
	spare := &p.lender.Spare
	spare.Lock()
	spare.Blocks = append(spare.Blocks, *any(&p.memory).(*[]float32))
	spare.Unlock()
	p.settle(nil)
}

// settle gives each value its place in memory, or none.
func (p *Program[T]) settle(memory []T) {
	p.memory = memory
	for _, b := range p.buffers {
		if *b.slice = nil; memory != nil {
			*b.slice = memory[b.offset:][:b.size]
		}
	}
}

// A buffer is a value's place in the program's memory.
type buffer[T kernel.Float] struct {
	slice        *[]T
	offset, size int
}
