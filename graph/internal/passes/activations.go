package passes

import (
	"math"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// recomputeActivations holds what a gradient keeps of the forward pass to the code's Limit, as gradient checkpointing
// does (Chen and others, 2016). It cuts the forward pass into segments where little passes from one to the next, and
// keeps only that. The backward pass repeats a segment's instructions when it first needs them.
//
// It knows no layer: the narrow places of a residual network or a transformer are the ends of its blocks.
func recomputeActivations(c *ir.Code, t Target) {
	if c.Limit == 0 || lifetimesOf(c).total <= c.Limit {
		return
	}
	// Only the order in which they will run tells how long values live.
	schedule(c, t)
	removeDeadCode(c, t)
	l := lifetimesOf(c)
	segments, need := l.leanestSegments()
	if l.total <= c.Limit || l.total <= need {
		return
	}
	// The room that is left goes to the last segments, which the backward pass needs first.
	for len(segments) > 0 && need+segments[len(segments)-1].saved <= c.Limit {
		need, segments = need+segments[len(segments)-1].saved, segments[:len(segments)-1]
	}
	l.repeat(c, segments)
	removeDeadCode(c, t)
	c.Recomputes = true
}

// lifetimes tells how long the values of the forward pass are needed. Its slices are by ID.
type lifetimes struct {
	forward    []*ir.Value
	lastReader []int // in the forward pass; the value itself if there is none
	saved      []int // the value's size if the backward pass reads it, and otherwise 0
	total      int   // of saved
}

func lifetimesOf(c *ir.Code) *lifetimes {
	number(c)
	turn := turningPoint(c)
	l := &lifetimes{forward: c.Values[:turn], lastReader: ir.Axes(turn), saved: make([]int, turn)}
	for i, v := range c.Values {
		for _, w := range v.Args {
			switch x := w.Base; {
			case i < turn:
				l.lastReader[x.ID] = i
			case x.ID < turn && l.saved[x.ID] == 0:
				l.saved[x.ID] = footprint(x)
				l.total += footprint(x)
			}
		}
	}
	return l
}

func footprint(v *ir.Value) int {
	if !v.Buffered() {
		return 0
	}
	return v.Size()
}

// turningPoint returns where the backward pass begins. A machine has one phase for both, and holds the most there.
func turningPoint(c *ir.Code) (turn int) {
	if turn = slices.IndexFunc(c.Values, func(v *ir.Value) bool { return v.Phase == ir.Backward }); turn >= 0 {
		return turn
	}
	freed := make([]int, len(c.Values))
	live, most := 0, -1
	for i, v := range c.Values {
		last := i
		for _, user := range v.Users {
			last = max(last, user.ID)
		}
		freed[last] += footprint(v)
		if live += footprint(v) - freed[i]; live > most {
			most, turn = live, i+1
		}
	}
	return turn
}

// A segment is a run of the forward pass.
type segment struct {
	first, end int
	saved      int // elements that the backward pass reads
	passed     int // elements that later segments read
}

// leanestSegments tries ever shorter segments, and returns those that need the fewest elements:
// all that passes between them, and what the largest one saves.
func (l *lifetimes) leanestSegments() (best []segment, least int) {
	least = math.MaxInt
	for size, largest := l.total/2, slices.Max(l.saved); size > 0 && 2*size >= largest; size = size * 2 / 3 {
		var segments []segment
		var passed, saved int
		for s := (segment{}); s.end < len(l.forward); {
			s = l.segmentFrom(s.end, size)
			segments, passed, saved = append(segments, s), passed+s.passed, max(saved, s.saved)
		}
		if passed+saved < least {
			best, least = segments, passed+saved
		}
	}
	return best, least
}

// segmentFrom ends a segment at the narrowest place where it saves from half the given size to all of it.
func (l *lifetimes) segmentFrom(first, size int) (best segment) {
	s, freed := segment{first: first}, map[int]int{}
	for i := first; i < len(l.forward); i++ {
		if s.saved += l.saved[i]; l.saved[i] > 0 && s.saved > size && best.end > 0 {
			break
		}
		freed[l.lastReader[i]] += footprint(l.forward[i])
		s.end, s.passed = i+1, s.passed+footprint(l.forward[i])-freed[i]
		if (2*s.saved >= size || s.end == len(l.forward)) && (best.end == 0 || s.passed <= best.passed) {
			best = s
		}
	}
	return best
}

// repeat has the backward pass read a twin in place of each value that stays within one of the segments.
func (l *lifetimes) repeat(c *ir.Code, segments []segment) {
	dropped, twins := map[*ir.Value]bool{}, map[*ir.Value]*ir.Value{}
	for _, s := range segments {
		for _, v := range l.forward[s.first:s.end] {
			// A user's op may have a state. A random draw depends only on the seed and its label, so it can be repeated.
			dropped[v] = v.Buffered() && !v.Op.Hosted() && l.lastReader[v.ID] < s.end
		}
	}
	var missing []*ir.Value
	var readTwins func(v *ir.Value)
	readTwins = func(v *ir.Value) {
		for i, w := range v.Args {
			x := w.Base
			if !dropped[x] {
				continue
			}
			if twins[x] == nil {
				twin := *x
				twin.Args, twins[x], missing = slices.Clone(x.Args), &twin, append(missing, &twin)
				readTwins(&twin)
			}
			v.Args[i].Base = twins[x]
		}
	}
	backward := c.Values[len(l.forward):]
	c.Values = slices.Clone(l.forward)
	for _, v := range backward {
		missing = missing[:0]
		readTwins(v)
		slices.SortFunc(missing, func(a, b *ir.Value) int { return a.ID - b.ID })
		c.Values = append(append(c.Values, missing...), v)
	}
}
