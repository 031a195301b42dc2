package passes

import "github.com/basinopt/basin/graph/internal/ir"

const (
	// fullRows is the number of rows from which a product gains nothing by more.
	fullRows = 256
	// groupShare is the part of the model's memory that a group's further probes may take.
	groupShare = 8
	// cachedElements is working memory that stays in the processor's cache.
	cachedElements = 1 << 13
	// The same two on a GPU, where a small kernel takes as long as its launch.
	fullRowsOnGPU, cachedElementsOnGPU = 2048, 1 << 22
)

// LargestGroup returns the most probes that are worth stacking in finished code, given the elements that each takes.
// A group spares a small model's instructions their overhead, and a large model's shared matrices their trips from memory.
func LargestGroup(c *ir.Code, perProbe int, onGPU bool) int {
	tuned, seen := reachedByWeights(c), map[*ir.Frozen]bool{}
	var model, shared, work int
	for _, v := range c.Values {
		if v.Op == ir.OpInput && !tuned[v] {
			model += v.Size()
		} else if v.Frozen != nil && !seen[v.Frozen] {
			model, seen[v.Frozen] = model+v.Frozen.Packed.Bytes()/4, true // in float32s, as is its program
		}
		if size := sharedMatrix(v, tuned); size > 0 {
			shared, work = shared+size, work+v.Size()*v.Args[0].Shape[2]
		}
	}
	rows, cached := fullRows, cachedElements
	if onGPU {
		rows, cached = fullRowsOnGPU, cachedElementsOnGPU
	}
	group := max(1, cached/perProbe)
	if shared > perProbe {
		group = max(group, min(rows*shared/work, 1+model/groupShare/perProbe))
	}
	return group
}

// sharedMatrix returns the size of the matrix that v would multiply by all the probes at once, or 0.
func sharedMatrix(v *ir.Value, tuned map[*ir.Value]bool) int {
	switch {
	case !tuned[v]:
	case v.Op == ir.OpPackedProduct || v.Op == ir.OpPackedTransposed:
		return v.Args[0].Shape[2] * v.Shape[2]
	case v.Op == ir.OpProduct:
		if i := sharedOperand(v, func(w ir.View) bool { return tuned[w.Base] }); i >= 0 {
			return v.Args[i].Size()
		}
	}
	return 0
}
