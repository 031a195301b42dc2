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
	if !b.attends(query, key, value, heads) || !b.shaped(key, withWidth(query, width(key))...) {
		return b.result(nil)
	}
	batch, length := query.Shape()[0], query.Shape()[1]
	return b.result(b.attention(query, key, value, heads, func(scores *gorgonia.Node) *gorgonia.Node {
		scores = b.reshape(scores, batch*heads, length*length)
		future := b.constant("causal mask", 1, length*length, func(_, i int) float64 {
			if i%length > i/length {
				return math.Inf(-1)
			}
			return 0
		})
		return b.Add(scores, b.Repeat(future, 0, scores))
	}))
}

// Attention is [CausalAttention] with any pattern: it adds bias, of shape (batch, queries, keys), to each head's scores.
// A bias of −Inf hides a key. The query may have another length than the key and the value.
func Attention(query, key, value, bias *gorgonia.Node, heads int) (*gorgonia.Node, error) {
	b := begin("Attention", query, key, value, bias)
	if !b.attends(query, key, value, heads) || !b.shaped(bias, withWidth(query, key.Shape()[1])...) {
		return b.result(nil)
	}
	return b.result(b.attention(query, key, value, heads, func(scores *gorgonia.Node) *gorgonia.Node {
		bias = b.forEachHead(b.reshape(bias, bias.Shape()[0], bias.Shape()[1]*bias.Shape()[2]), heads)
		if b.Err != nil {
			return nil
		}
		return b.Add(b.reshape(scores, bias.Shape()...), bias)
	}))
}

// attends checks the shapes that any attention needs.
func (b *builder) attends(query, key, value *gorgonia.Node, heads int) bool {
	if b.Err != nil ||
		!b.Require(len(query.Shape()) == 3, "the query has shape %v, want (batch, length, features)", query.Shape()) ||
		!b.Require(len(key.Shape()) == 3, "the key has shape %v, want (batch, length, features)", key.Shape()) ||
		!b.Require(heads > 0 && width(query)%heads == 0, "%d features do not divide into %d heads", width(query), heads) {
		return false
	}
	d := width(query) / heads
	return b.shaped(key, query.Shape()[0], key.Shape()[1], width(key)) && b.shaped(value, key.Shape()...) &&
		b.Require(width(key)%d == 0 && heads%(width(key)/d) == 0, "a key of %d features cannot serve %d heads of %d", width(key), heads, d)
}

// attention passes the scores through mask. They are in the order batch, head, query, key.
func (b *builder) attention(query, key, value *gorgonia.Node, heads int, mask func(scores *gorgonia.Node) *gorgonia.Node) *gorgonia.Node {
	batch, queries, keys, d := query.Shape()[0], query.Shape()[1], key.Shape()[1], width(query)/heads
	groups := width(key) / d
	// The heads of a group are stacked as further rows of one product, so their keys are not copied.
	byGroup := func(x *gorgonia.Node, length, heads int) *gorgonia.Node {
		x = b.Transpose(b.reshape(x, batch, length, heads, d), 0, 2, 1, 3)
		return b.reshape(x, batch*groups, heads/groups*length, d)
	}
	q := byGroup(b.Mul(query, b.Scalar(1/math.Sqrt(float64(d)))), queries, heads)
	scores := mask(b.BatchedMatMul(q, b.Transpose(byGroup(key, keys, groups), 0, 2, 1)))
	shares := b.softMax(b.reshape(scores, batch*heads*queries, keys))
	y := b.BatchedMatMul(b.reshape(shares, batch*groups, heads/groups*queries, keys), byGroup(value, keys, groups))
	return b.reshape(b.Transpose(b.reshape(y, batch, heads, queries, d), 0, 2, 1, 3), query.Shape()...)
}

// forEachHead turns a matrix (rows, n) into (rows, heads, n).
func (b *builder) forEachHead(x *gorgonia.Node, heads int) *gorgonia.Node {
	if b.Err != nil {
		return nil
	}
	rows, n := x.Shape()[0], width(x)
	// Broadcast takes the extent from another node, whose value nothing reads.
	like := b.constant("heads", 1, heads, func(int, int) float64 { return 0 })
	return b.reshape(b.Repeat(b.reshape(x, rows, 1, n), 1, b.View(like, 1, heads, 1)), rows, heads, n)
}
