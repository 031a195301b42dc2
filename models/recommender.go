package models

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/layers"
)

// A Recommender describes a model that looks up a vector for a user and one for an item.
type Recommender struct {
	Users, Items int
	Width        int // of each vector
}

// NewFactorization builds the model that predicts a rating by the inner product of the two vectors, under squared error.
// With biases it adds a number for the user, one for the item and one for all.
// It takes the fields "user", "item" and "rating".
func NewFactorization[T Float](r Recommender, biases bool, batch int, seed uint64) (*Model, error) {
	b := network{builder: newBuilder[T](seed), batch: batch}
	b.rebatch = func(batch int) (*Model, error) { return NewFactorization[T](r, biases, batch, seed) }
	user, item, rating := b.variable("user", tensor.Int, batch), b.variable("item", tensor.Int, batch), b.input("rating", batch)
	x := b.Sum(b.Mul(b.lookUp("users.weight", user, 0.1, r.Users, r.Width), b.lookUp("items.weight", item, 0.1, r.Items, r.Width)), 1)
	if biases {
		own := b.Add(b.lookUp("users.bias", user, 0, r.Users, 1), b.lookUp("items.bias", item, 0, r.Items, 1))
		x = b.Add(x, b.Reshape(b.addBias("output", own, 1), batch))
	}
	return b.recommender(user, item, rating, x, b.squaredError(x, rating))
}

// NewClickModel builds a classifier that gives both vectors and their elementwise product to a ReLU layer of
// so many units, under cross-entropy. It takes the fields "user", "item" and "click", which is 0 or 1.
func NewClickModel[T Float](r Recommender, units, batch int, seed uint64) (*Model, error) {
	b := network{builder: newBuilder[T](seed), batch: batch}
	b.rebatch = func(batch int) (*Model, error) { return NewClickModel[T](r, units, batch, seed) }
	user, item, click := b.variable("user", tensor.Int, batch), b.variable("item", tensor.Int, batch), b.variable("click", tensor.Int, batch)
	u, v := b.lookUp("users.weight", user, 0.1, r.Users, r.Width), b.lookUp("items.weight", item, 0.1, r.Items, r.Width)
	both := b.Mul(u, v)
	x := b.Concat(1, u, v, both)
	x = b.Unary(gorgonia.Rectify, b.addBias("dense1", b.product("dense1", x, 2, 3*r.Width, units), units))
	b.hidden = b.weights[min(2, len(b.weights)):]
	logits := b.addBias("output", b.product("output", x, 1, units, 2), 2)
	return b.recommender(user, item, click, logits, b.Do(func() (*gorgonia.Node, error) { return layers.CrossEntropy(logits, click, nil) }))
}

// lookUp returns the rows that ids selects from a new table.
func (b network) lookUp(name string, ids *gorgonia.Node, deviation float64, entries, width int) *gorgonia.Node {
	b.fits(name, b.batch, width)
	return b.Binary(layers.Embedding, b.weight(name, 0, deviation, entries, width), ids)
}

func (b network) recommender(user, item, target, output, loss *gorgonia.Node) (*Model, error) {
	m, err := b.model(user, target, output, loss)
	if err == nil {
		m.Inputs = gorgonia.Nodes{item}
	}
	return m, err
}
