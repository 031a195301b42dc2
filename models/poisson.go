package models

import "gorgonia.org/gorgonia"

// NewPoissonRegression builds a model of counts whose mean, its Output, is exp(x·weight + bias). The weights start at zero.
//
// It takes the fields "features", "count" and "log-factorial", which is log(count!). That term moves no weight,
// but makes each loss the whole negative log-likelihood.
func NewPoissonRegression[T Float](features, batch int) (*Model, error) {
	b := network{builder: newBuilder[T](0), batch: batch}
	b.rebatch = func(batch int) (*Model, error) { return NewPoissonRegression[T](features, batch) }
	x, count, constant := b.input("features", batch, features), b.input("count", batch), b.input("log-factorial", batch)
	logMean := b.Reshape(b.addBias("output", b.product("output", x, 0, features, 1), 1), batch)
	mean := b.Unary(gorgonia.Exp, logMean)
	loss := b.Add(b.Sub(mean, b.Mul(count, logMean)), constant)
	m, err := b.model(x, count, mean, loss)
	if err == nil {
		m.Targets = gorgonia.Nodes{constant}
	}
	return m, err
}
