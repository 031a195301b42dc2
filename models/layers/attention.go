package layers

import (
	"math"

	"gorgonia.org/gorgonia"
)

// CausalAttention returns softmax(q·kᵀ/√d)·v for each head, where a position sees only itself and those before it.
// So padding at the end of a sequence needs no mask here.
//
// query and the result have shape (batch, length, heads·d), one head after another. key and value have the same
// shape or, for grouped-query attention, fewer heads of the same d: each then serves a run of neighbouring query heads.
func CausalAttention(query, key, value *gorgonia.Node, heads int) (*gorgonia.Node, error) {
	b := begin("CausalAttention", query, key, value)
	if b.err != nil ||
		!b.require(len(query.Shape()) == 3, "the query has shape %v, want (batch, length, features)", query.Shape()) ||
		!b.require(heads > 0 && width(query)%heads == 0, "%d features do not divide into %d heads", width(query), heads) {
		return b.result(nil)
	}
	batch, length, d := query.Shape()[0], query.Shape()[1], width(query)/heads
	groups := width(key) / d
	if !b.shaped(key, batch, length, width(key)) || !b.shaped(value, key.Shape()...) ||
		!b.require(width(key)%d == 0 && heads%groups == 0, "a key of %d features cannot serve %d heads of %d", width(key), heads, d) {
		return b.result(nil)
	}

	// The heads of a group are stacked as further rows of one product, so their keys are not copied.
	byGroup := func(x *gorgonia.Node, heads int) *gorgonia.Node {
		x = b.transpose(b.reshape(x, batch, length, heads, d), 0, 2, 1, 3)
		return b.reshape(x, batch*groups, heads/groups*length, d)
	}
	q := byGroup(b.mul(query, b.scalar(1/math.Sqrt(float64(d)))), heads)
	scores := b.reshape(b.batched(q, b.transpose(byGroup(key, groups), 0, 2, 1)), batch*heads, length*length)
	future := b.constant("causal mask", 1, length*length, func(_, i int) float64 {
		if i%length > i/length {
			return math.Inf(-1)
		}
		return 0
	})
	scores = b.add(scores, b.repeat(future, 0, scores))
	shares := b.softMax(b.reshape(scores, batch*heads*length, length))
	y := b.batched(b.reshape(shares, batch*groups, heads/groups*length, length), byGroup(value, groups))
	return b.result(b.reshape(b.transpose(b.reshape(y, batch, heads, length, d), 0, 2, 1, 3), query.Shape()...))
}

func (b *builder) batched(x, y *gorgonia.Node) *gorgonia.Node {
	return b.do(func() (*gorgonia.Node, error) { return gorgonia.BatchedMatMul(x, y) })
}
