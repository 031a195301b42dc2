package language

import (
	"fmt"
	"slices"
)

// A family says how its files name and lay out the weights.
type family struct {
	classes       []string // that transformers gives the model with an output layer, and without
	prefix        string   // of all tensors but the output layer's; some files leave it out
	tokenTable    string
	positionTable string // empty with rotary positions
	block         string // a format for the block's number
	norms         [2]string
	finalNorm     string
	centred       bool              // LayerNorm, and not RMSNorm
	modules       map[string]string // by projection
	outputsFirst  bool              // a matrix is (outputs, inputs), as PyTorch's Linear keeps it
}

// The projections of a block. GPT-2 has no gate.
const (
	query  = "query"
	key    = "key"
	value  = "value"
	output = "output"
	gate   = "gate"
	up     = "up"
	down   = "down"
)

func projectionNames() []string { return []string{query, key, value, output, gate, up, down} }

const outputLayer = "lm_head.weight"

func gpt2() family {
	return family{
		classes: []string{"GPT2LMHeadModel", "GPT2Model"}, prefix: "transformer.", tokenTable: "wte.weight", positionTable: "wpe.weight",
		block: "h.%d.", norms: [2]string{"ln_1", "ln_2"}, finalNorm: "ln_f", centred: true,
		modules: map[string]string{
			query: "attn.c_attn", key: "attn.c_attn", value: "attn.c_attn", output: "attn.c_proj", up: "mlp.c_fc", down: "mlp.c_proj",
		},
	}
}

func llama() family {
	return family{
		classes: []string{"LlamaForCausalLM", "LlamaModel", "LLaMAForCausalLM"}, prefix: "model.", tokenTable: "embed_tokens.weight",
		block: "layers.%d.", norms: [2]string{"input_layernorm", "post_attention_layernorm"}, finalNorm: "norm", outputsFirst: true,
		modules: map[string]string{
			query: "self_attn.q_proj", key: "self_attn.k_proj", value: "self_attn.v_proj", output: "self_attn.o_proj",
			gate: "mlp.gate_proj", up: "mlp.up_proj", down: "mlp.down_proj",
		},
	}
}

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
	queries, keys := a.heads*a.headWidth, a.keyHeads*a.headWidth
	for _, p := range []projection{
		{role: query, inputs: a.width, outputs: queries, biased: a.attentionBias},
		{role: key, inputs: a.width, outputs: keys, biased: a.attentionBias},
		{role: value, inputs: a.width, outputs: keys, biased: a.attentionBias},
		{role: output, inputs: queries, outputs: a.width, biased: a.attentionBias},
		{role: gate, inputs: a.width, outputs: a.inner, biased: a.feedForwardBias},
		{role: up, inputs: a.width, outputs: a.inner, biased: a.feedForwardBias},
		{role: down, inputs: a.inner, outputs: a.width, biased: a.feedForwardBias},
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
	transposed   bool // products are with its transpose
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
	norm := func(name string) {
		if whole(name+".weight", false, a.width); a.centred {
			whole(name+".bias", false, a.width)
		}
	}
	whole(a.prefix+a.tokenTable, a.tied, a.vocabulary, a.width)
	if a.positionTable != "" {
		whole(a.prefix+a.positionTable, false, a.context, a.width)
	}
	for block := range a.blocks {
		norm(a.inBlock(block, a.norms[0]))
		norm(a.inBlock(block, a.norms[1]))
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
	if norm(a.prefix + a.finalNorm); !a.tied {
		whole(outputLayer, true, a.vocabulary, a.width)
	}
	return all
}
