package train

import "github.com/basinopt/basin/internal/collective"

// A relay takes the results of the batches that this rank scores. After each round of one batch
// a rank, it hands on those of all ranks in the batches' order, so that their sums have the same bits as in one process.
type relay struct {
	ranks   *collective.Group
	use     func(row int, values []float64)
	pending []float64 // for each result its row, its length and its values
}

func (r *relay) take(row int, values []float64) {
	if r.ranks == nil {
		r.use(row, values)
		return
	}
	r.pending = append(append(r.pending, float64(row), float64(len(values))), values...)
}

func (r *relay) endRound() error {
	if r.ranks == nil {
		return nil
	}
	parts, err := collective.Gather(r.ranks, r.pending)
	for _, rest := range parts {
		for len(rest) > 0 {
			end := 2 + int(rest[1])
			r.use(int(rest[0]), rest[2:end])
			rest = rest[end:]
		}
	}
	r.pending = r.pending[:0]
	return err
}
