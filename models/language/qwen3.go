package language

// parseQwen3 reads a Llama that normalises each head of its queries and keys, before their rotary positions.
func parseQwen3(content []byte) (*architecture, error) {
	a, err := parseQwen(content, 128)
	if err != nil {
		return nil, err
	}
	a.classes, a.queryNorm, a.keyNorm = []string{"Qwen3ForCausalLM", "Qwen3Model"}, "self_attn.q_norm", "self_attn.k_norm"
	return a, nil
}

// normHeads applies a block's norm to each head of x, if the model has that norm.
func (n *network) normHeads(block int, norm string, x node) node {
	if norm == "" || n.Err != nil {
		return x
	}
	heads := n.View(x, x.Shape().TotalSize()/n.headWidth, n.headWidth)
	return n.View(n.norm(n.inBlock(block, norm), heads), x.Shape()...)
}
