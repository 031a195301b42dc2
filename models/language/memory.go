package language

import (
	"fmt"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// A Load is what a run keeps in memory besides the model.
type Load struct {
	Batch, Length int  // of the largest batch
	Logits        int  // positions in a row at which the whole vocabulary is scored
	Copies        int  // of the trained weights, in the solver
	Gradients     bool // every block's activations are kept for the backward pass
}

// CheckMemory returns an error if a low estimate of the need is more than the machine, or the process's control group, has.
func (p *Pretrained) CheckMemory(l Load) error {
	have, err := memlimit.FromSystem()
	if limit, limitErr := memlimit.FromCgroup(); limitErr == nil && (err != nil || limit < have) {
		have, err = limit, nil
	}
	model, copies, activations := p.bytes(l)
	need := model + copies + activations
	if err != nil || need <= float64(have) {
		return nil //nolint:nilerr // Where the memory is not known, the run may try.
	}
	var cause string
	switch {
	case model > float64(have) && !p.Tuning.Int8:
		cause = "its weights are too large; adapters over weights in int8 take about a quarter of float32's memory"
	case model > float64(have):
		cause = "its weights are too large"
	case copies > activations:
		cause = "the solver keeps copies of all that it trains; use adapters, or a zeroth-order solver"
	default:
		cause = fmt.Sprintf("a batch of %d rows of %d tokens is too large; lower the batch or the length", l.Batch, l.Length)
	}
	return fmt.Errorf("it needs at least %.1f GB of memory and there are %.1f: %s", need/1e9, float64(have)/1e9, cause)
}

func (p *Pretrained) bytes(l Load) (model, copies, activations float64) {
	for _, w := range p.weights() {
		model += 4 * float64(w.size())
	}
	trained := model
	if !p.Tuning.AllWeights {
		trained = 0
		for _, q := range p.projections(0) {
			if slices.Contains(p.Tuning.Projections, q.role) {
				trained += 4 * float64(p.blocks) * float64(p.Tuning.Rank) * float64(q.inputs+q.outputs)
			}
		}
	}
	if p.Tuning.BFloat16 {
		model /= 2
	} else if p.Tuning.Int8 {
		model *= 17.0 / 64
	}
	length, rows := float64(l.Length), 4*float64(l.Batch)
	attention, feedForward := length*length*float64(p.heads), length*float64(p.intermediate)
	logits := float64(l.Logits) * float64(p.vocabulary)
	activations = rows * (max(attention, feedForward, logits) + 4*length*float64(p.width))
	if l.Gradients {
		activations = rows * (float64(p.blocks-1)*(attention+feedForward+5*length*float64(p.width)) + logits)
	}
	return model, trained * float64(l.Copies), activations
}
