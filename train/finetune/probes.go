package finetune

// briefAnswer is the most tokens in a written answer for which a step's probes still share most of their work.
const briefAnswer = 16

// topBlockOnly reports whether the probes of a step share every block but the last.
func (p *Problem) topBlockOnly() bool { return p.pretrained.Tuning.Blocks == 1 }

// brief reports whether a probe runs for only a few tokens of each row. The last block has no need of the prompt's others.
func (p *Problem) brief() bool {
	return p.topBlockOnly() && (len(p.summary.Words) > 0 || p.reward != nil && p.summary.AnswerLimit <= briefAnswer)
}

// Probes returns the number in a step that suits a zeroth-order solver. That is 16, or 64 where each costs little:
// with adapters on the top block alone, and a choice among words or a reward for a brief answer.
func (p *Problem) Probes() int {
	if p.brief() {
		return 64
	}
	return 16
}

// ProbesPerPass returns about how many probes take as long as one pass over a batch, if a step has so many.
func (p *Problem) ProbesPerPass(probes int) int {
	alone := 1 // if the shared blocks were free
	if p.brief() {
		alone = 64
	} else if p.topBlockOnly() && p.reward == nil { // long answers part ways, and then share nothing
		alone = 6
	}
	return max(1, probes*alone/(probes+alone))
}
