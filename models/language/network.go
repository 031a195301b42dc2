package language

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/internal/expr"
	"github.com/basinopt/basin/models/layers"
)

type node = *gorgonia.Node

// A network is a Model in one graph, for one shape of batch. It holds activations as matrices with a row for each token.
type network struct {
	expr.Builder
	*Model
	batch, length int

	tokens, positions node // (batch, length), of type Int
	// mask, (batch, length, keys), is 1 where a token may attend to a key and otherwise 0.
	mask node
	// selected, (batch, n, length), has a 1 at each of the tokens whose results are wanted. If it is nil, all are.
	selected node
	// decoding is nil unless the tokens attend to a KV cache, which then stands in for the mask.
	decoding *decoding
}

// build calls add with a network in a new graph.
func (m *Model) build(batch, length int, add func(n *network) *models.Model) (*models.Model, error) {
	if batch < 1 || length < 1 || length > m.context {
		return nil, fmt.Errorf("language: a batch needs rows, of 1 to %d tokens; this one has %d of %d", m.context, batch, length)
	}
	n := &network{Builder: expr.Builder{Graph: gorgonia.NewGraph(), Dtype: tensor.Float32, Alone: true}, Model: m, batch: batch, length: length}
	m.workspace.Attach(n.Graph)
	n.tokens = n.Variable("tokens", tensor.Int, batch, length)
	model := add(n)
	model.Device = m.device
	for _, name := range m.trained {
		model.Weights = append(model.Weights, n.weight(name))
		if name != m.prefix+m.tokenTable && name != m.prefix+m.positionTable && name != outputLayer {
			model.Hidden = append(model.Hidden, n.weight(name))
		}
	}
	if n.Err != nil {
		return nil, fmt.Errorf("language: %w", n.Err)
	}
	return model, nil
}

// causalOrder has the tokens of a row follow one another, each seeing those before it.
func (n *network) causalOrder() {
	positions := make([]int, n.batch*n.length)
	for i := range positions {
		positions[i] = i % n.length
	}
	n.positions, n.mask = n.Bind("positions in order", newTensor(positions, n.batch, n.length)), n.causalMask()
}

func (n *network) causalMask() node {
	shape, place := []int{n.batch, n.length, n.length}, n.broadcast(n.arange(0, n.length), 0, n.batch, n.length, 1)
	return n.Compare(n.broadcast(place, 2, shape...), gorgonia.Gte, n.broadcast(place, 1, shape...))
}

// weight is nil if the model has none of that name, such as a bias.
func (n *network) weight(name string) node {
	if n.values[name] == nil {
		return nil
	}
	return n.Bind(name, n.values[name])
}

func (n *network) embedding(table, ids node) node { return n.Binary(layers.Embedding, table, ids) }

// hidden returns what the output layer takes, for each selected token.
func (n *network) hidden() node { return n.unembed(n.throughBlocks(n.embed(), 0, n.blocks)) }

// throughBlocks applies the blocks from first up to end.
func (n *network) throughBlocks(x node, first, end int) node {
	var angles node
	if n.frequencies != nil {
		positions := n.Do(func() (node, error) { return gorgonia.ConvType(n.positions, tensor.Int, tensor.Float32) })
		angles = n.MatMul(n.View(positions, n.batch*n.length, 1), n.Bind("frequencies", newTensor(n.frequencies, 1, len(n.frequencies))))
	}
	for block := first; block < end; block++ {
		x = n.addBlock(block, x, angles)
	}
	return x
}

// maskedScore is added to the score of a key that is masked. It is finite, since an unused place sees no key.
const maskedScore = -1e30

func (n *network) addBlock(block int, x, angles node) node {
	projections := n.projections(block)
	linear := func(role string, x node) node {
		return n.project(projections[slices.IndexFunc(projections, func(p projection) bool { return p.role == role })], x)
	}
	attend := func(x, h node) (_, _ node) {
		keys, values := n.rope(n.normHeads(block, n.keyNorm, linear(expr.Key, h)), angles), n.byRow(linear(expr.Value, h))
		query := func() node { return n.rope(n.normHeads(block, n.queryNorm, linear(expr.Query, h)), angles) }
		if n.decoding != nil {
			return x, n.attendCached(block, query(), keys, values)
		}
		mask := n.mask
		// Of the other tokens, the last block needs only the keys and values.
		if block == n.blocks-1 && n.selected != nil {
			if x, h, mask = n.keepSelected(x), n.keepSelected(h), n.BatchedMatMul(n.selected, mask); angles != nil {
				angles = n.keepSelected(angles)
			}
		}
		queries, bias := query(), n.Mul(n.Sub(n.Scalar(1), mask), n.Scalar(maskedScore))
		return x, n.byToken(n.Do(func() (node, error) { return layers.Attention(queries, keys, values, bias, n.heads) }))
	}
	norm := func(which int, x node) node { return n.norm(n.inBlock(block, n.norms[which]), x) }
	return n.Block(expr.Block{Norm: norm, Linear: linear, Attend: attend, Activation: n.activation, Gated: n.modules[expr.Gate] != "", PostNorm: n.postNorm}, x)
}

// keepSelected keeps the rows of the selected tokens.
func (n *network) keepSelected(x node) node {
	return n.byToken(n.BatchedMatMul(n.selected, n.byRow(x)))
}

func (n *network) project(p projection, x node) node {
	matrix, bias := n.weight(p.name()+".weight"), n.weight(p.name()+".bias")
	if n.outputsFirst {
		matrix = n.Transpose(matrix)
	}
	y := n.Do(func() (node, error) { return layers.Linear(x, matrix, bias) })
	adapter := expr.Adapter{Down: n.weight(p.name() + loraA), Up: n.weight(p.name() + loraB), Transposed: true}
	if adapter.Down == nil {
		return y
	}
	adapter.Scale = n.Scalar(n.Tuning.Alpha / float64(n.Tuning.Rank))
	if n.decoding != nil {
		return n.Add(y, n.lowRankByVariant(p.name(), adapter, x))
	}
	return n.Add(y, n.LowRank(adapter, x))
}

func (n *network) norm(name string, x node) node {
	scale, shift := n.weight(name+".weight"), n.weight(name+".bias")
	return n.Do(func() (node, error) {
		if n.layerNorm {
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

func (n *network) logits(hidden node) node { return n.MatMul(hidden, n.Transpose(n.outputTable())) }

// NextTokens builds the plain language model. Its Input "tokens" and Target "next" are of type Int and shape
// (batch, length). Output has the logits of each next token, and a sample's loss is their mean cross-entropy.
func (m *Model) NextTokens(batch, length int) (*models.Model, error) {
	return m.build(batch, length, func(n *network) *models.Model {
		n.causalOrder()
		model := &models.Model{Input: n.tokens, Target: n.Variable("next", tensor.Int, batch, length), Resize: m.NextTokens}
		model.Output, model.Mask = n.byRow(n.logits(n.hidden())), n.Variable("mask", tensor.Float32, batch, length)
		model.Loss = n.Do(func() (node, error) { return layers.CrossEntropy(model.Output, model.Target, model.Mask) })
		return model
	})
}
