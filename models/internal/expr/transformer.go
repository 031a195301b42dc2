package expr

// The linear layers of a transformer's block.
const (
	Query  = "query"
	Key    = "key"
	Value  = "value"
	Output = "output"
	Gate   = "gate"
	Up     = "up"
	Down   = "down"
)

// A Block is one layer of a decoder-only transformer, as in GPT-2 and Llama.
// A model fills in what differs between them, and where its weights come from.
type Block struct {
	// Norm applies the block's first norm (0) or its second (1).
	Norm func(which int, x Node) Node
	// Linear applies one of the layers named above.
	Linear func(layer string, x Node) Node
	// Attend returns the attention over h, before the Output layer. It may drop tokens, and so returns x's that remain.
	Attend func(x, h Node) (kept, attention Node)
	// Activation is that of the feed-forward network. If that is Gated, it acts on Gate, and multiplies Up.
	Activation func(Node) (Node, error)
	Gated      bool
	// PostNorm has each norm follow its sum, as in the first transformer.
	PostNorm bool
}

// Block adds attention and then a feed-forward network to x, each of its norm.
func (b *Builder) Block(block Block, x Node) Node {
	before, after := block.Norm, func(_ int, x Node) Node { return x }
	if block.PostNorm {
		before, after = after, before
	}
	x, h := block.Attend(x, before(0, x))
	x = after(0, b.Add(x, block.Linear(Output, h)))

	h = before(1, x)
	if block.Gated {
		h = b.Mul(b.Unary(block.Activation, block.Linear(Gate, h)), block.Linear(Up, h))
	} else {
		h = b.Unary(block.Activation, block.Linear(Up, h))
	}
	return after(1, b.Add(x, block.Linear(Down, h)))
}
