package language

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// A Load is what a run keeps in memory besides the model.
type Load struct {
	Batch, Length int  // of the largest batch that is evaluated at once
	Logits        int  // positions in a row at which the whole vocabulary is scored
	Copies        int  // of the trained weights, in the solver
	Gradients     bool // there is a backward pass
}

// CheckMemory returns an error if a low estimate of the need is more than the machine, or the process's control group, has.
// On a GPU the card must have that much, and the machine room for the weights.
func (p *Pretrained) CheckMemory(l Load) error {
	if q := p.queue(); q != nil {
		available, _, err := q.Memory()
		if err = cmp.Or(err, p.fits(l, uint64(available), " on "+p.device.String())); err != nil {
			return err
		}
		l = Load{}
	}
	have, err := memlimit.FromSystem()
	if limit, limitErr := memlimit.FromCgroup(); limitErr == nil && (err != nil || limit < have) {
		have, err = limit, nil
	}
	if err != nil {
		return nil //nolint:nilerr // Where the memory is not known, the run may try.
	}
	return p.fits(l, have, "")
}

func (p *Pretrained) fits(l Load, have uint64, where string) error {
	model, copies, activations := p.bytes(l)
	need := model + copies + activations
	if need <= float64(have) {
		return nil
	}
	var cause string
	switch {
	case model > float64(have) && !p.Tuning.Int8:
		cause = "its weights are too large; adapters over weights in int8 take about a quarter of float32's memory"
	case model > float64(have):
		cause = "its weights are too large"
	case copies > activations:
		cause = "the solver keeps copies of all that it trains; use adapters"
	case l.Batch == 1:
		cause = fmt.Sprintf("a row of %d tokens is too long; lower the length", l.Length)
	default:
		cause = fmt.Sprintf("a batch of %d rows of %d tokens is too large; lower the batch or the length", l.Batch, l.Length)
	}
	return fmt.Errorf("it needs at least %.1f GB of memory and there are %.1f%s: %s", need/1e9, float64(have)/1e9, where, cause)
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
				trained += 4 * float64(p.blocks-p.firstAdapted()) * float64(p.Tuning.Rank) * float64(q.inputs+q.outputs)
			}
		}
	}
	if p.Tuning.BFloat16 {
		model /= 2
	} else if p.Tuning.Int8 {
		model *= 17.0 / 64
	}
	activations = p.workingBytes(l.Length)
	if l.Gradients { // each block's input, and the one block that is being recomputed
		activations += 4*float64(p.blocks-p.firstAdapted())*float64(l.Length)*float64(p.width) + p.blockBytes(l.Length)
	}
	logits := 4 * float64(min(l.Batch*l.Logits, logitRows)) * float64(p.vocabulary)
	return model, trained * float64(l.Copies), max(float64(l.Batch)*activations, logits)
}

// activationLimit returns the bytes of activations from which training splits a batch, or recomputes. It follows from
// the model alone, so that a run rounds alike whatever memory the machine has. A GPU needs large batches, so there it is
// a quarter of what the kind of card has beside the model and a solver.
func (p *Pretrained) activationLimit() float64 {
	model, copies, _ := p.bytes(Load{Copies: 4})
	if p.cardBytes > 0 {
		return max(leastLimit, (float64(p.cardBytes)-model-copies)/4)
	}
	if p.Tuning.AllWeights {
		return max(leastLimit, 2*model) // a split batch takes one more copy of the weights
	}
	return max(leastLimit, model/2)
}

const leastLimit = 256e6

// workingBytes estimates the activations of one row in a forward pass.
func (a *architecture) workingBytes(length int) float64 {
	return 4 * float64(length) * (max(float64(length)*float64(a.heads), 2*float64(a.intermediate)) + 4*float64(a.width))
}

// blockBytes estimates what the backward pass needs of one row in one block.
func (a *architecture) blockBytes(length int) float64 {
	return 4 * float64(length) * (2*float64(length)*float64(a.heads) + 4*float64(a.intermediate) + 6*float64(a.width))
}

// savedBytes estimates what it needs of one row in all, which is scored at so many positions.
func (p *Pretrained) savedBytes(length, scored int) float64 {
	return float64(p.blocks-p.firstAdapted())*p.blockBytes(length) + 4*float64(scored)*float64(p.vocabulary)
}
