package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

const (
	// maxChain keeps a chain's tiles few.
	maxChain = 96
	// loneTile is the size, in tiles, of the pieces of a chain of one, which has only threads to gain.
	loneTile = 16
)

// fuseChains groups neighbouring instructions that are larger than a tile and whose
// rows are independent. It knows no layer: softmax, layer norm, attention and their
// gradients fuse because their reductions, broadcasts and products stay within a row.
func fuseChains(c *ir.Code, t Target) {
	if own, ok := t.(Fuser); ok {
		own.Fuse(c)
		return
	}
	f := fuser{Code: c, tile: t.Tile()}
	values := c.Values
	c.Values = make([]*ir.Value, 0, len(values))
	for _, v := range values {
		if f.add(v); divides(v) {
			f.close()
		}
	}
	f.close()
	for _, v := range c.Values {
		v.Scratch = v.Chain != nil && v.Slot == nil &&
			!slices.ContainsFunc(v.Users, func(user *ir.Value) bool { return user.Chain != v.Chain })
	}
}

type fuser struct {
	*ir.Code
	tile  int
	open  *ir.Chain // not yet emitted
	loops []ir.Loop // of its values
}

func (f *fuser) add(v *ir.Value) {
	if f.open != nil && v.Phase != f.open.Values[0].Phase {
		f.close()
	}
	follows := f.open != nil && slices.ContainsFunc(v.Args, func(w ir.View) bool { return w.Base.Chain == f.open })
	if !follows && !large(v, f.tile) {
		f.Emit(v) // before the open chain, which may yet need it
		return
	}
	if !light(v) {
		f.close()
		f.Emit(v)
		return
	}
	loop := v.Loop()
	if f.open != nil && f.join(v, loop, follows) {
		return
	}
	f.close()
	if rows := f.finest(loop); large(v, f.tile) && rows > 1 {
		f.open = &ir.Chain{Rows: rows}
		f.append(v, loop)
	} else {
		f.Emit(v)
	}
}

func (f *fuser) append(v *ir.Value, loop ir.Loop) {
	v.Chain, f.open.Values, f.loops = f.open, append(f.open.Values, v), append(f.loops, loop)
}

// finest returns the most rows that are worth dividing a loop into. Axes that fit in a
// tile stay whole, so that a tile can span them.
func (f *fuser) finest(loop ir.Loop) int {
	shape, axes := loop.Views[0].Shape, loop.Axes
	for axes > 1 && ir.Size(shape[axes-1:]) <= f.tile {
		axes--
	}
	return ir.Size(shape[:axes])
}

// join adds v to the open chain if it can, with rows as narrow as possible.
func (f *fuser) join(v *ir.Value, loop ir.Loop, follows bool) bool {
	finest, shape := f.finest(loop), loop.Views[0].Shape
	if len(f.loops) == maxChain || !follows && finest%f.open.Rows != 0 && f.open.Rows%finest != 0 {
		return false
	}
	for axes := loop.Axes; axes > 0; axes-- {
		rows := gcd(f.open.Rows, gcd(finest, ir.Size(shape[:axes])))
		misfit := func(loop ir.Loop) bool { return !loop.Divides(rows) || width(loop, rows) > widestRow*f.tile }
		if rows == 1 || misfit(loop) || rows != f.open.Rows && slices.ContainsFunc(f.loops, misfit) {
			continue
		}
		if !slices.ContainsFunc(loop.Views[1:], func(w ir.View) bool { return w.Base.Chain == f.open && !ownRows(w, rows) }) {
			f.open.Rows = rows
			f.append(v, loop)
			return true
		}
	}
	return false
}

// width returns the most elements that a row of a loop reads from one operand, or writes.
func width(loop ir.Loop, rows int) (elements int) {
	for _, w := range loop.Views {
		elements = max(elements, w.Size()/rows)
	}
	return elements
}

// ownRows reports whether each row of w reads only what the same row of its base's
// instruction has written.
func ownRows(w ir.View, rows int) bool {
	starts, row := w.Split(rows)
	size := w.Base.Size() / rows
	return !w.Base.Reorders() && (w.Base.Slot == nil || w.Base.Slot.Pitch == 0) &&
		len(starts.Strides) == 1 && starts.Strides[0] == size && row.Locate(row.Size()-1) < size
}

// close emits the open chain, and sizes its tiles.
func (f *fuser) close() {
	ch := f.open
	if ch == nil {
		return
	}
	tile, widest := f.tile, 1
	if len(ch.Values) == 1 {
		tile *= loneTile
	}
	ch.Period = ch.Rows
	for _, loop := range f.loops {
		widest = max(widest, width(loop, ch.Rows))
		for _, w := range loop.Views {
			starts, _ := w.Split(ch.Rows)
			ch.Period = gcd(ch.Period, starts.Shape[len(starts.Shape)-1])
		}
	}
	ch.Tile = min(ch.Period, max(1, tile/widest))
	for _, v := range ch.Values {
		if len(ch.Values) == 1 && ch.Tile == ch.Rows {
			v.Chain = nil
		}
		f.Emit(v)
	}
	f.open, f.loops = nil, f.loops[:0]
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
