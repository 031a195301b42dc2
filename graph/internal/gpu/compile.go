package gpu

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// A compiler adds the steps of each instruction to an executable.
type compiler[T kernel.Float] struct {
	*executable[T]
	code    *ir.Code
	host    backend.Host[T]
	homes   map[*ir.Value]argument
	phase   *phase[T] // of the instruction at hand
	sources []string
	numbers map[string]int // of the sources
}

// An argument is a number, or an offset from an address that is known only at run time.
type argument struct {
	base   *uint64
	offset uint64
}

func (a argument) word() uint64 {
	if a.base == nil {
		return a.offset
	}
	return *a.base + a.offset
}

func (a argument) plus(bytes uint64) argument { return argument{a.base, a.offset + bytes} }

func numbers(list ...int) []argument {
	args := make([]argument, len(list))
	for i, n := range list {
		args[i].offset = uint64(n)
	}
	return args
}

// alignment is that of the constants and the scratch memory, in elements.
const alignment = 64

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }
func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }

func (t target[T]) Compile(code *ir.Code, slots [][]T, host backend.Host[T]) (_ backend.Executable, err error) {
	p := &executable[T]{target: t, elements: code.Memory}
	c := &compiler[T]{executable: p, code: code, host: host, homes: map[*ir.Value]argument{}, numbers: map[string]int{}}
	if err := c.place(slots); err != nil {
		return nil, err
	}
	for _, v := range code.Values {
		if c.phase = &p.phases[v.Phase-ir.Setup]; computed(v) && v.Last() {
			if err := c.instruction(v); err != nil {
				return nil, err
			}
		}
	}
	if p.kernels, err = t.queue.Compile(c.sources...); err != nil {
		return nil, err
	}
	return p, nil
}

func computed(v *ir.Value) bool { return v.Op != ir.OpInput && v.Op != ir.OpConst }

// place finds each value's home, and uploads the constants.
func (c *compiler[T]) place(slots [][]T) (err error) {
	constants, start := make([]T, alignment), new(uint64)
	for _, v := range c.code.Values {
		switch {
		case v.Boxed() || v.Scratch || !computed(v) && len(v.Users) == 0:
		case v.Slot != nil:
			c.homes[v] = argument{base: &c.newPort(v, &slots[v.Slot.Index]).address}
		case v.Op == ir.OpConst:
			if v.Size() > 1 {
				constants = append(constants, make([]T, roundUp(len(constants), alignment)-len(constants))...)
			}
			c.homes[v], constants = argument{start, bytesOf[T](len(constants))}, append(constants, dense.Convert[T](v.Data)...)
		default:
			c.homes[v] = argument{&c.memory, bytesOf[T](v.Offset)}
		}
	}
	if c.constants, err = c.queue.Allocate(len(device.Bytes(constants))); err == nil {
		*start = device.Address(c.constants.Data)
		c.write(*start, constants)
	}
	return err
}

// newPort has an input copied in the first phase before which the caller may change it.
func (c *compiler[T]) newPort(v *ir.Value, slot *[]T) *port[T] {
	at, when := &port[T]{value: v, slot: slot, changes: true}, ir.Backward
	switch {
	case v.Op != ir.OpInput:
		phase := &c.phases[v.Phase-ir.Setup]
		phase.outputs = append(phase.outputs, at)
		return at
	case v.Slot.Tuned:
		when = ir.Forward
	case slices.ContainsFunc(v.Users, func(user *ir.Value) bool { return user.Phase != ir.Backward }):
		at.changes, when = false, ir.Setup
	default:
		at.changes = false
	}
	phase := &c.phases[when-ir.Setup]
	phase.inputs = append(phase.inputs, at)
	return at
}

// at returns the address of a view's first element.
func (c *compiler[T]) at(w ir.View) argument { return c.homes[w.Base].plus(bytesOf[T](w.Offset)) }

// operands returns the addresses of an instruction's result and of its operands.
func (c *compiler[T]) operands(v *ir.Value) []argument {
	args := []argument{c.homes[v]}
	for _, w := range v.Args {
		args = append(args, c.at(w))
	}
	return args
}

// scratch returns memory for the instruction at hand, from so many elements on.
func (c *compiler[T]) scratch(from, elements int) argument {
	from += roundUp(c.code.Memory, alignment)
	c.elements = max(c.elements, from+elements)
	return argument{&c.memory, bytesOf[T](from)}
}

func (c *compiler[T]) add(step func() error) { c.phase.steps = append(c.phase.steps, step) }

// launch adds a kernel with at least so many threads.
func (c *compiler[T]) launch(source string, threads int, args ...argument) {
	c.launchWith(source, threads, func() []byte { return nil }, args...)
}

// launchWith is launch for a kernel whose last parameter points to values that change from run to run.
func (c *compiler[T]) launchWith(source string, threads int, values func() []byte, args ...argument) {
	number, known := c.numbers[source]
	if !known {
		number = len(c.sources)
		c.numbers[source], c.sources = number, append(c.sources, device.Typed[T](source))
	}
	p, words := c.executable, make([]uint64, len(args))
	c.add(func() error {
		for i, a := range args {
			words[i] = a.word()
		}
		p.queue.LaunchWith(p.kernels[number], device.Blocks(threads), values(), words...)
		return nil
	})
}

// instruction adds the steps of v, or of the chain that it ends.
func (c *compiler[T]) instruction(v *ir.Value) error {
	switch {
	case v.Chain != nil:
		c.chain(v.Chain)
	case v.Op.Hosted():
		c.hosted(v)
	case v.Op == ir.OpStore: // of a box, from which the caller takes it
	case v.Op == ir.OpAssemble:
		c.assemble(v)
	case v.Op == ir.OpSum || v.Op == ir.OpMax:
		shape := v.Args[0].Shape
		c.reduce(v.Op, c.homes[v], c.at(v.Args[0]), shape[0], shape[1], shape[2], 0)
	case v.Op == ir.OpProduct && regular(v.Args[0]) && regular(v.Args[1]):
		c.product(v)
	case v.Op == ir.OpGather:
		c.gather(v)
	case v.Op == ir.OpScatter:
		c.scatter(v)
	case v.Op == ir.OpRandom && v.Draw.Kind != ir.Binomial:
		c.draw(v)
	case v.Op == ir.OpCacheWrite || v.Op == ir.OpCacheAttend:
		return c.cached(v)
	case v.Op == ir.OpGroupedProduct:
		c.groupedProduct(v)
	case v.Frozen != nil:
		return c.frozen(v)
	case v.Window != nil:
		c.windowed(v)
	default:
		return c.fallBack(v)
	}
	return nil
}
