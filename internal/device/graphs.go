package device

import (
	"cmp"
	"hash/maphash"
	"log"
	"slices"
)

// graphs captures a sequence when it comes for the second time. The first run lets cuBLAS load its kernels,
// which it should not do during a capture, and spares the cost for sequences that never return.
type graphs struct {
	seed     maphash.Seed
	seen     map[uint64]*graph // by the hash of the tape; nil if it has come only once
	captured []*graph          // the latest last
	words    int               // in their tapes
	refused  bool              // a capture has failed
}

type graph struct {
	tape   []uint64
	hash   uint64
	handle uintptr
}

const (
	// leastCaptured is the length of a tape with more than one copy.
	leastCaptured = 7
	// maxCaptured bounds the words of all captured tapes, and with them the graphs' memory on the card.
	maxCaptured = 1 << 20
	maxSeen     = 1 << 14
)

// run adds a tape's work to the stream, as a graph or by calling issue.
func (gs *graphs) run(d Driver, tape []uint64, issue func() error) error {
	if len(tape) < leastCaptured || gs.refused {
		return issue()
	}
	if gs.seen == nil || len(gs.seen) > maxSeen {
		if err := gs.discard(d, func(*graph) bool { return true }); err != nil {
			return err
		}
		gs.seed, gs.seen = maphash.MakeSeed(), map[uint64]*graph{}
	}
	hash := maphash.Bytes(gs.seed, Bytes(tape))
	g, seen := gs.seen[hash]
	switch {
	case !seen:
		gs.seen[hash] = nil
		return issue()
	case g == nil:
		return gs.capture(d, &graph{tape: slices.Clone(tape), hash: hash}, issue)
	case !slices.Equal(g.tape, tape):
		return issue()
	}
	at := slices.Index(gs.captured, g)
	gs.captured = append(slices.Delete(gs.captured, at, at+1), g)
	return d.Replay(g.handle)
}

func (gs *graphs) capture(d Driver, g *graph, issue func() error) (err error) {
	if err := gs.discard(d, func(*graph) bool { return gs.words+len(g.tape) > maxCaptured }); err != nil {
		return err
	}
	if g.handle, err = d.Capture(issue); err != nil { // nothing has run, and a graph is only for speed
		log.Print("cuda: kernels are launched one by one from now on, which is slower: ", err)
		gs.refused = true
		return issue()
	}
	gs.seen[g.hash], gs.captured, gs.words = g, append(gs.captured, g), gs.words+len(g.tape)
	return d.Replay(g.handle)
}

// discard destroys the graphs that are chosen, from the oldest on.
func (gs *graphs) discard(d Driver, chosen func(*graph) bool) (err error) {
	gs.captured = slices.DeleteFunc(gs.captured, func(g *graph) bool {
		if !chosen(g) {
			return false
		}
		delete(gs.seen, g.hash)
		gs.words, err = gs.words-len(g.tape), cmp.Or(err, d.Discard(g.handle))
		return true
	})
	return err
}

// mentions reports whether a graph may use some memory.
func (g *graph) mentions(memory []byte) bool {
	start := Address(memory)
	return slices.ContainsFunc(g.tape, func(word uint64) bool { return word-start < uint64(len(memory)) })
}
