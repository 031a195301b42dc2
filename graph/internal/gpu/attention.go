package gpu

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
)

// Attention is a product, work within each of its rows, and another product. Where a block's shared memory holds
// the scores of its queries and no gradient needs them, that is one kernel. Longer rows are faster in cuBLAS anyway.
const (
	queriesPerWarp  = 4
	queriesPerBlock = queriesPerWarp * device.Threads / warp
	sharedBytes     = 48 << 10
)

// attend merges a group with the products around it, and with the groups that only prepare their operands, if it can.
func (f *fuser) attend(g *group, elementBytes int) {
	if g.reductions == 0 || len(g.members) == 0 {
		return
	}
	shares := g.members[len(g.members)-1]
	if !f.yieldsOnly(g, shares) || len(shares.Users) != 1 {
		return
	}
	mix := shares.Users[0]
	if mix.Op != ir.OpProduct || mix.Phase != shares.Phase || f.groups[mix].fused || mix.Args[1].Base == shares ||
		mix.Args[0].Base != shares || !mix.Args[0].Entire() || mix.Args[0].Shape[2] != g.width || shares.Size() != g.rows*g.width {
		return
	}
	scores := f.scoresOf(g, mix.Args[0].Shape)
	if scores == nil || scores.Phase != mix.Phase {
		return
	}
	depth, width := scores.Args[0].Shape[2], mix.Shape[2]
	if mix.Shape[0] == 1 || (queriesPerBlock*(depth+g.width)+warp*(max(depth, width)+1))*elementBytes > sharedBytes {
		return // one matrix alone would keep few blocks busy
	}
	whole := f.groups[mix]
	whole.fused, whole.rows = true, g.rows
	f.absorb(whole, g)
	f.absorb(whole, f.groups[scores])
	for _, w := range []ir.View{scores.Args[0], scores.Args[1], mix.Args[1]} {
		x := w.Base
		if from := f.groups[x]; from != whole && from.fused && from.reductions == 0 && x.Op != ir.OpProduct && x.Phase == mix.Phase &&
			f.yieldsOnly(from, x) && !f.neededOutside(x, whole) {
			f.absorb(whole, from)
		}
	}
}

// yieldsOnly reports whether v is all that a group stores, and only for other instructions.
func (f *fuser) yieldsOnly(g *group, v *ir.Value) bool {
	return v.Slot == nil && !slices.ContainsFunc(g.members, func(other *ir.Value) bool { return other != v && f.stored(other) })
}

// scoresOf returns a product of some shape that only g reads, each row its own, or nil.
func (f *fuser) scoresOf(g *group, shape []int) *ir.Value {
	for _, v := range g.members {
		for _, w := range v.Args {
			x := w.Base
			fits := x.Op == ir.OpProduct && slices.Equal(x.Shape, shape) && !f.groups[x].fused && !f.neededOutside(x, g)
			for user, read := range readings(x, g) {
				fits = fits && read.Entire() && f.evaluations[user] == 0
			}
			if fits {
				return x
			}
		}
	}
	return nil
}

func (f *fuser) absorb(into, from *group) {
	for _, v := range from.members {
		f.groups[v] = into
	}
	into.members, from.members = append(from.members, into.members...), nil
}

// attention adds the kernel of a chain that attend has made. A block takes some queries of one matrix. It passes
// the keys and then the values through shared memory, a warp's width of them at a time.
func (c *compiler[T]) attention(k *writer, mix *ir.Value) {
	scores := k.chain.Values[slices.IndexFunc(k.chain.Values, func(v *ir.Value) bool { return v.Op == ir.OpProduct })]
	queries, keys, depth, width := scores.Shape[1], scores.Shape[2], scores.Args[0].Shape[2], mix.Shape[2]
	blocks := ceilDiv(queries, queriesPerBlock)
	k.width = keys
	k.line("constexpr I QUERIES = %d, KEYS = %d, DEPTH = %d, WIDTH = %d;", queries, keys, depth, width)
	k.line("constexpr I OWN = %d, ROWS = %d, BLOCKS = %d, PARTS = (WIDTH + WARP - 1) / WARP;", queriesPerWarp, queriesPerBlock, blocks)
	k.line("__shared__ T q[ROWS][DEPTH], s[ROWS][KEYS], tile[WARP][%d];", max(depth, width)|1) // odd, so that lanes use different banks
	k.line("const I b = blockIdx.x / BLOCKS, first = blockIdx.x %% BLOCKS * ROWS, lane = threadIdx.x %% WARP, own = threadIdx.x / WARP * OWN;")
	// stage copies rows of a matrix, from a first one on and below a limit, to an array. It fills up with zeros.
	stage := func(array, height string, w ir.View, from, limit string) {
		k.scope(fmt.Sprintf("for (I e = threadIdx.x; e < %s * %d; e += THREADS)", height, w.Shape[2]), func() {
			k.line("const I row = e / %d, column = e %% %[1]d, line = %s + row;", w.Shape[2], from)
			k.line("%s[row][column] = 0;", array)
			k.scope(fmt.Sprintf("if (line < %s)", limit), func() {
				k.line("%s[row][column] = %s;", array, k.readAt(w, offset([]string{"b", "line", "column"}, w.Strides)))
			})
		})
	}
	eachTile := func(w ir.View, body string) {
		k.scope("for (I start = 0; start < KEYS; start += WARP)", func() {
			k.line("__syncthreads();")
			stage("tile", "WARP", w, "start", "KEYS")
			k.line("__syncthreads();%s", body)
		})
	}
	stage("q", "ROWS", scores.Args[0], "first", "QUERIES")
	eachTile(scores.Args[1].Permute(0, 2, 1), `
		T dots[OWN] = {};
		for (I l = 0; l < DEPTH; l++)
			for (I t = 0; t < OWN; t++) dots[t] = fma(q[own + t][l], tile[lane][l], dots[t]);
		for (I t = 0; t < OWN; t++)
			if (start + lane < KEYS) s[own + t][start + lane] = dots[t];`)
	k.scope("for (I row = own; row < own + OWN && first + row < QUERIES; row++)", func() {
		k.line("const I r = b * QUERIES + first + row;")
		score := func() { k.known[elementOf(scores, "i")] = k.variable("v", "const T", "s[row][j]") }
		k.reductions(warp, score)
		k.eachEntry(warp, func() {
			score()
			k.line("s[row][j] = %s;", k.read(mix.Args[0], "i"))
		})
	})
	k.line("T sums[OWN][PARTS] = {};")
	eachTile(mix.Args[1], `
		for (I j = 0; j < WARP && start + j < KEYS; j++)
			for (I part = 0; part < PARTS; part++)
				if (part * WARP + lane < WIDTH)
					for (I t = 0; t < OWN; t++) sums[t][part] = fma(s[own + t][start + j], tile[j][part * WARP + lane], sums[t][part]);`)
	k.line("for (I t = 0; t < OWN; t++)")
	k.line("for (I part = 0; part < PARTS; part++)")
	k.scope("if (first + own + t < QUERIES && part * WARP + lane < WIDTH)", func() {
		k.line("const I at = (b * QUERIES + first + own + t) * WIDTH + part * WARP + lane;")
		k.store(mix, "at", "sums[t][part]")
	})
	c.launch(k.source("attention"), mix.Shape[0]*blocks*device.Threads, k.args...)
}
