package gpu

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
)

const warp = 32

// chain adds a chain's kernel. It has a thread for each element, or a team for each row.
func (c *compiler[T]) chain(ch *ir.Chain) {
	k, last := c.newWriter(ch), ch.Values[len(ch.Values)-1]
	if last.Op == ir.OpProduct {
		c.attention(k, last)
		return
	}
	results := slices.DeleteFunc(slices.Clone(ch.Values), func(v *ir.Value) bool { return v.Scratch })
	if !slices.ContainsFunc(ch.Values, reduces) && !slices.ContainsFunc(results, func(v *ir.Value) bool { return v.Size() != last.Size() }) {
		k.each("i", last.Size(), 1)
		for _, v := range results {
			k.store(v, "i", k.value(v, "i"))
		}
		c.launch(k.source("elements"), last.Size(), k.args...)
		return
	}
	for _, v := range ch.Values {
		if reduces(v) {
			k.width = v.Args[0].Shape[1]
		}
	}
	if k.width == 0 {
		k.width = last.Size() / ch.Rows
	}
	team := teamFor(k.width)
	k.each("r", ch.Rows, team)
	k.reductions(team, func() {})
	wide := results[:0]
	for _, v := range results {
		if v.Size() > ch.Rows {
			wide = append(wide, v)
			continue
		}
		x := k.value(v, "r")
		k.scope(fmt.Sprintf("if (threadIdx.x %% %d == 0)", team), func() { k.store(v, "r", x) })
	}
	if len(wide) > 0 {
		k.eachEntry(team, func() {
			for _, v := range wide {
				k.store(v, "i", k.value(v, "i"))
			}
		})
	}
	c.launch(k.source("rows"), ch.Rows*team, k.args...)
}

// teamFor returns the number of threads that share a row.
func teamFor(width int) int {
	switch {
	case width <= 8:
		return 1
	case width <= 2*device.Threads:
		return warp
	}
	return device.Threads
}

// eachEntry writes a loop of the team over row r.
func (k *writer) eachEntry(team int, body func()) {
	k.scope(fmt.Sprintf("for (I j = threadIdx.x %% %d; j < %d; j += %d)", team, k.width, team), func() {
		k.line("const I i = r * %d + j;", k.width)
		body()
	})
}

var reducers = map[ir.Op]string{ir.OpSum: "Sum", ir.OpMax: "Max"}

// reductions gives every thread of the team the chain's reductions of row r. It calls begin at the start of each loop.
func (k *writer) reductions(team int, begin func()) {
	for _, v := range k.chain.Values {
		if !reduces(v) {
			continue
		}
		op := reducers[v.Op]
		total := k.variable("total", "T", op+"::start<T>()")
		k.eachEntry(team, func() {
			begin()
			k.line("%s = %s::of(%[1]s, %[3]s);", total, op, k.read(v.Args[0], "i"))
		})
		k.line("%s = across<%s, %d>(%[1]s);", total, op, team)
		k.known[elementOf(v, "r")] = total
	}
}

// store writes an element of a result.
func (k *writer) store(v *ir.Value, index, x string) {
	k.storeAt(k.address(v.Whole()), halved(v), k.locate(v.Whole(), index), x)
}

func (k *writer) storeAt(to argument, half bool, at, x string) {
	if half {
		k.line("%s[%s] = to_bf16(%s);", k.pointer("bf16", to), at, x)
	} else {
		k.line("%s[%s] = %s;", k.pointer("T", to), at, x)
	}
}

// move copies a view to a layout at an address, and may round it to bfloat16.
func (c *compiler[T]) move(to argument, layout ir.View, half bool, from ir.View) {
	k := c.newWriter(nil)
	k.each("i", from.Size(), 1)
	k.storeAt(to, half, k.locate(layout, "i"), k.read(from, "i"))
	c.launch(k.source("move"), from.Size(), k.args...)
}

func (c *compiler[T]) assemble(v *ir.Value) {
	uncovered := v.Size()
	for _, place := range v.Places {
		uncovered -= place.Size()
	}
	if uncovered > 0 {
		c.zero(c.homes[v], v.Size())
	}
	for i, place := range v.Places {
		place.Base = v
		c.move(c.at(place), place, false, v.Args[i])
	}
}

const zeroSource = `KERNEL zero(T *dst, i64 count) { if (thread_index() < count) dst[thread_index()] = 0; }`

func (c *compiler[T]) zero(dst argument, count int) {
	c.launch(zeroSource, count, dst, numbers(count)[0])
}
