package expr

// An Adapter is LoRA's low-rank change to a linear layer.
type Adapter struct {
	Down, Up Node // (inputs, rank) and (rank, outputs)
	// Transposed has both the other way round, as PEFT keeps them.
	Transposed bool
	Scale      Node // nil for none
}

// LowRank returns Scale·(x·Down)·Up, which the adapter adds to the result of its layer.
func (b *Builder) LowRank(a Adapter, x Node) Node {
	times := func(x, factor Node) Node {
		if a.Transposed {
			factor = b.Transpose(factor)
		}
		return b.MatMul(x, factor)
	}
	if x = times(x, a.Down); a.Scale != nil {
		x = b.Mul(x, a.Scale)
	}
	return times(x, a.Up)
}
