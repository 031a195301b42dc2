package language

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/construct"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/layers"
)

// A network is a Model in one graph, for one shape of batch. It holds activations as matrices with a row for each token.
type network struct {
	builder
	*Model
	batch, length int

	tokens, positions node // (batch, length), of type Int
	// visible, (batch, length, keys), is 1 where a token may attend to a key and otherwise 0.
	visible node
	// chosen, (batch, n, length), has a 1 at each of the tokens whose results are wanted. If it is nil, all are.
	chosen node
	// remember, if set, puts what came before the batch in front of its keys or values, (batch, length, features).
	remember func(name string, fresh node) node
}

// build calls add with a network in a new graph.
func (m *Model) build(batch, length int, add func(n *network) *models.Model) (*models.Model, error) {
	if batch < 1 || length < 1 || length > m.context {
		return nil, fmt.Errorf("language: a batch needs rows, of 1 to %d tokens; this one has %d of %d", m.context, batch, length)
	}
	return construct.Alone(func() (*models.Model, error) {
		n := &network{builder: builder{graph: gorgonia.NewGraph()}, Model: m, batch: batch, length: length}
		n.tokens = n.input("tokens", tensor.Int, batch, length)
		model := add(n)
		for _, name := range m.trained {
			model.Weights = append(model.Weights, n.weight(name))
		}
		if n.err != nil {
			return nil, fmt.Errorf("language: %w", n.err)
		}
		return model, nil
	})
}

// inOrder has the tokens of a row follow one another, each seeing those before it.
func (n *network) inOrder() {
	positions := make([]int, n.batch*n.length)
	for i := range positions {
		positions[i] = i % n.length
	}
	n.positions, n.visible = n.bound("positions in order", newTensor(positions, n.batch, n.length)), n.causal()
}

func (n *network) causal() node {
	shape, place := []int{n.batch, n.length, n.length}, n.spread(n.counting(0, n.length), 0, n.batch, n.length, 1)
	return n.do(func() (node, error) {
		return gorgonia.Gte(n.spread(place, 2, shape...), n.spread(place, 1, shape...), true)
	})
}

// weight is nil if the model has none of that name, such as a bias.
func (n *network) weight(name string) node {
	if n.values[name] == nil {
		return nil
	}
	return n.bound(name, n.values[name])
}

// hidden returns what the output layer takes, for each chosen token.
func (n *network) hidden() node {
	rows := n.batch * n.length
	x := n.reshape(n.lookup(n.weight(n.prefix+n.tokenTable), n.tokens), rows, n.width)
	var angles node
	if n.frequencies == nil {
		x = n.add(x, n.reshape(n.lookup(n.weight(n.prefix+n.positionTable), n.positions), rows, n.width))
	} else {
		positions := n.do(func() (node, error) { return gorgonia.ConvType(n.positions, tensor.Int, tensor.Float32) })
		angles = n.matMul(n.reshape(positions, rows, 1), n.bound("frequencies", newTensor(n.frequencies, 1, len(n.frequencies))))
	}
	n.shareMemory()
	for block := range n.blocks {
		x = n.addBlock(block, x, angles)
	}
	return n.norm(n.prefix+n.finalNorm, x)
}

// shareMemory has all the model's graphs use one block of memory for their activations. Package graph arranges that
// for the programs that read one frozen matrix, so a model that has none multiplies by a frozen 1.
func (n *network) shareMemory() {
	if n.one != nil && n.err == nil {
		shape := n.visible.Shape()
		n.visible = n.reshape(n.matMul(n.reshape(n.visible, shape.TotalSize(), 1), n.bound("one", n.one)), shape...)
	}
}

// hiddenBias is added to the score of a key that is not visible. It is finite, since an unused place sees no key.
const hiddenBias = -1e30

func (n *network) addBlock(block int, x, angles node) node {
	projections := n.projections(block)
	project := func(role string, x node) node {
		return n.project(projections[slices.IndexFunc(projections, func(p projection) bool { return p.role == role })], x)
	}
	h := n.norm(n.inBlock(block, n.norms[0]), x)
	keys, values := n.turn(project(key, h), angles), n.byRow(project(value, h))
	if n.remember != nil {
		keys, values = n.remember(n.inBlock(block, "keys"), keys), n.remember(n.inBlock(block, "values"), values)
	}
	visible := n.visible
	// Of the other tokens, the last block needs only the keys and values.
	if block == n.blocks-1 && n.chosen != nil {
		if x, h, visible = n.choose(x), n.choose(h), n.batched(n.chosen, visible); angles != nil {
			angles = n.choose(angles)
		}
	}
	queries, bias := n.turn(project(query, h), angles), n.mul(n.sub(scalar(1), visible), scalar(hiddenBias))
	h = n.do(func() (node, error) { return layers.Attention(queries, keys, values, bias, n.heads) })
	x = n.add(x, project(output, n.byToken(h)))

	h = n.norm(n.inBlock(block, n.norms[1]), x)
	if n.modules[gate] == "" {
		h = n.unary(layers.GELU, project(up, h))
	} else {
		h = n.mul(n.unary(layers.SiLU, project(gate, h)), project(up, h))
	}
	return n.add(x, project(down, h))
}

// byRow turns a matrix with a row for each token into (batch, tokens, features), and byToken turns it back.
func (n *network) byRow(x node) node {
	if n.err != nil {
		return nil
	}
	return n.reshape(x, n.batch, x.Shape()[0]/n.batch, x.Shape()[1])
}

func (n *network) byToken(x node) node {
	if n.err != nil {
		return nil
	}
	return n.reshape(x, n.batch*x.Shape()[1], x.Shape()[2])
}

// choose keeps the rows of the chosen tokens.
func (n *network) choose(x node) node { return n.byToken(n.batched(n.chosen, n.byRow(x))) }

// turn is byRow, with rotary positions if there are angles.
func (n *network) turn(x, angles node) node {
	if angles == nil {
		return n.byRow(x)
	}
	return n.binary(layers.Rotary, n.byRow(x), n.byRow(angles))
}

func (n *network) project(p projection, x node) node {
	matrix, bias := n.weight(p.name()+".weight"), n.weight(p.name()+".bias")
	if n.outputsFirst {
		matrix = n.transpose(matrix)
	}
	y := n.do(func() (node, error) { return layers.Linear(x, matrix, bias) })
	a, b := n.weight(p.name()+downward), n.weight(p.name()+upward)
	if a == nil {
		return y
	}
	narrow := n.mul(n.matMul(x, n.transpose(a)), scalar(n.Tuning.Alpha/float64(n.Tuning.Rank)))
	return n.add(y, n.matMul(narrow, n.transpose(b)))
}

func (n *network) norm(name string, x node) node {
	scale, shift := n.weight(name+".weight"), n.weight(name+".bias")
	return n.do(func() (node, error) {
		if n.centred {
			return layers.LayerNorm(x, scale, shift, n.epsilon)
		}
		return layers.RMSNorm(x, scale, n.epsilon)
	})
}

// outputTable has a row for each token of the vocabulary, whose product with a hidden state is that token's logit.
func (n *network) outputTable() node {
	if n.tied {
		return n.weight(n.prefix + n.tokenTable)
	}
	return n.weight(outputLayer)
}

func (n *network) logits(hidden node) node { return n.matMul(hidden, n.transpose(n.outputTable())) }

// NextTokens builds the plain language model. Its Input "tokens" and Target "next" are of type Int and shape
// (batch, length). Output has the logits of each next token, and a sample's loss is their mean cross-entropy.
func (m *Model) NextTokens(batch, length int) (*models.Model, error) {
	return m.build(batch, length, func(n *network) *models.Model {
		n.inOrder()
		model := &models.Model{Input: n.tokens, Target: n.input("next", tensor.Int, batch, length), Resize: m.NextTokens}
		model.Output, model.Mask = n.byRow(n.logits(n.hidden())), n.input("mask", tensor.Float32, batch, length)
		model.Loss = n.do(func() (node, error) { return layers.CrossEntropy(model.Output, model.Target, model.Mask) })
		return model
	})
}
