package language

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/models/internal/expr"
)

// A family is what the models of one architecture share, and how their files name and lay out the weights.
type family struct {
	classes       []string // that transformers gives the model with an output layer, and without
	prefix        string   // of all tensors but the output layer's; some files leave it out
	tokenTable    string
	positionTable string // empty with rotary positions
	firstPosition int    // its row in that table
	block         string // a format for the block's number
	norms         [2]string
	finalNorm     string // may be empty
	layerNorm     bool   // and not RMSNorm
	activation    func(node) (node, error)
	modules       map[string]string // by projection
	outputsFirst  bool              // a matrix is (outputs, inputs), as PyTorch's Linear keeps it

	tokenizerClass string // where the files of real models leave it out

	// Few models have these modules.
	projectIn, projectOut string // from the width of the table of tokens to that of the blocks, and back
	queryNorm, keyNorm    string // in each block, over a head
}

// projectionNames lists the projections of a block. GPT-2 and OPT have no gate.
func projectionNames() []string {
	return []string{expr.Query, expr.Key, expr.Value, expr.Output, expr.Gate, expr.Up, expr.Down}
}

const outputLayer = "lm_head.weight"

// A projection is a linear layer of a block. It may be one of several that share a module, side by side.
type projection struct {
	role            string
	module          string // with its block
	inputs, outputs int
	part, parts     int
	biased          bool
}

// name is the module's own, unless the projection shares it.
func (p projection) name() string {
	if p.parts > 1 {
		return p.module + "." + p.role
	}
	return p.module
}

// projections lists those of a block, in the order of projectionNames.
func (a *architecture) projections(block int) (all []projection) {
	queries, keys := a.heads*a.headWidth, a.kvHeads*a.headWidth
	for _, p := range []projection{
		{role: expr.Query, inputs: a.width, outputs: queries, biased: a.qkvBias},
		{role: expr.Key, inputs: a.width, outputs: keys, biased: a.qkvBias},
		{role: expr.Value, inputs: a.width, outputs: keys, biased: a.qkvBias},
		{role: expr.Output, inputs: queries, outputs: a.width, biased: a.outputBias},
		{role: expr.Gate, inputs: a.width, outputs: a.intermediate, biased: a.feedForwardBias},
		{role: expr.Up, inputs: a.width, outputs: a.intermediate, biased: a.feedForwardBias},
		{role: expr.Down, inputs: a.intermediate, outputs: a.width, biased: a.feedForwardBias},
	} {
		module := a.modules[p.role]
		if module == "" {
			continue
		}
		for _, role := range projectionNames() {
			if role == p.role {
				p.part = p.parts
			}
			if a.modules[role] == module {
				p.parts++
			}
		}
		p.module = a.inBlock(block, module)
		all = append(all, p)
	}
	return all
}

func (a *architecture) inBlock(block int, name string) string {
	return a.prefix + fmt.Sprintf(a.block, block) + name
}

// A weight is a node of the graph, and a tensor of the file or one of its equal parts along the last axis.
type weight struct {
	name, stored string
	shape        []int
	part, parts  int
	transposed   bool // products are with its transpose, or it is a table, whose rows must not share their scales in int8
}

func (w weight) size() int { return w.shape[0] * w.rowSize() }

// rowSize is 1 for a vector.
func (w weight) rowSize() int {
	if len(w.shape) == 1 {
		return 1
	}
	return w.shape[1]
}

func (w weight) storedShape() []int {
	shape := slices.Clone(w.shape)
	shape[len(shape)-1] *= w.parts
	return shape
}

// weights lists all that the pretrained model has. The parts of a tensor are in order.
func (a *architecture) weights() (all []weight) {
	whole := func(name string, transposed bool, shape ...int) {
		all = append(all, weight{name, name, shape, 0, 1, transposed})
	}
	norm := func(name string, width int) {
		if whole(name+".weight", false, width); a.layerNorm {
			whole(name+".bias", false, width)
		}
	}
	whole(a.prefix+a.tokenTable, true, a.vocabulary, a.tableWidth)
	if a.positionTable != "" {
		whole(a.prefix+a.positionTable, true, a.firstPosition+a.context, a.width)
	}
	if a.projectIn != "" {
		whole(a.prefix+a.projectIn+".weight", true, a.width, a.tableWidth)
		whole(a.prefix+a.projectOut+".weight", true, a.tableWidth, a.width)
	}
	for block := range a.blocks {
		norm(a.inBlock(block, a.norms[0]), a.width)
		norm(a.inBlock(block, a.norms[1]), a.width)
		if a.queryNorm != "" {
			norm(a.inBlock(block, a.queryNorm), a.headWidth)
			norm(a.inBlock(block, a.keyNorm), a.headWidth)
		}
		for _, p := range a.projections(block) {
			shape := []int{p.inputs, p.outputs}
			if a.outputsFirst {
				slices.Reverse(shape)
			}
			all = append(all, weight{p.name() + ".weight", p.module + ".weight", shape, p.part, p.parts, a.outputsFirst})
			if p.biased {
				all = append(all, weight{p.name() + ".bias", p.module + ".bias", []int{p.outputs}, p.part, p.parts, false})
			}
		}
	}
	if a.finalNorm != "" {
		norm(a.prefix+a.finalNorm, a.width)
	}
	if !a.tied {
		whole(outputLayer, true, a.vocabulary, a.tableWidth)
	}
	return all
}
