package train

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/collective"
	"github.com/basinopt/basin/solvers"
)

// shareOut gives the ranks their parts of each validation, and of each step's probes or else its rows.
func (r *runner[T]) shareOut() error {
	s, model := r.scorer, r.task.Model
	s.ranks, s.splits = r.ranks, true
	if !r.Checkpoint.SettingsSuffice {
		if err := r.compareModels(); err != nil {
			return err
		}
	}
	if _, zerothOrder := as[solvers.ZerothOrder](r.solver); zerothOrder {
		s.probers = r.ranks
		return nil
	}
	err := r.checkRows()
	if err == nil {
		err = r.shareRows()
	}
	if err != nil {
		return fmt.Errorf("train: ranks cannot share out this model's rows: %w; use one process, or a zeroth-order solver, which shares out its probes", err)
	}
	if graph.Draws(model.Loss) && r.ranks.Rank() == 0 {
		r.Checkpoint.Warn(errors.New("train: each rank makes its own draws for Dropout and random nodes, so the result depends on the number of ranks, as it does on the seed"))
	}
	return nil
}

// checkRows returns any reason not to share out the rows that shows without a trial.
func (r *runner[T]) checkRows() error {
	model := r.task.Model
	reporter, reports := as[Reporter](r.solver)
	switch {
	case r.scorer.base.inputs == 0:
		return errors.New("it has no rows")
	case r.task.TrainingLoss != nil:
		return errors.New("it is trained on another loss than its own (a TrainingLoss)")
	case reports && !isOwn(r.solver):
		return errors.New("a solver from outside basin evaluates its loss")
	case reports && *lossField(reporter) != model.Loss:
		return errors.New("the solver's Loss is not the model's")
	case model.Resize == nil && model.Rebatch == nil:
		return errors.New("it has neither a Rebatch nor a Resize")
	}
	return checkRowsApart(model)
}

// shareRows has each step show this rank only its own rows. It tries that on the first batch, unless the model vouches for it.
func (r *runner[T]) shareRows() error {
	var trials [2][]T
	for i := range trials {
		if r.task.Model.MostRows == nil && (i == 0 || graph.Draws(r.task.Model.Loss)) {
			var err error
			if trials[i], err = r.firstLosses(uint64(i)); err != nil {
				return err
			}
		}
	}
	if whole := r.data.show; r.task.Model.Resize == nil {
		r.data.show = func(step int) (*feed[T], error) {
			if _, err := whole(step); err != nil {
				return nil, err
			}
			return r.scorer.showShare(r.ranks)
		}
	} else {
		r.scorer.sharers = r.ranks
	}
	if trials[0] == nil || trials[1] != nil && apart(trials[0], trials[1]) { // random nodes draw even in evaluation
		return nil
	}
	shared, err := r.firstLosses(0)
	if err == nil && apart(trials[0], shared) {
		err = errors.New("a row's loss depends on the other rows of its batch, or differs in the graph that is built for fewer rows")
	}
	return err
}

// compareModels finds what no checksum covers. Ranks that exchange only scores would otherwise never notice it.
func (r *runner[T]) compareModels() error {
	own, err := r.firstLosses(0)
	if err != nil {
		return err
	}
	all, err := collective.Gather(r.ranks, own)
	if rank := slices.IndexFunc(all, func(losses []T) bool { return apart(all[0], losses) }); rank > 0 {
		return fmt.Errorf("train: rank %d finds other losses on the first batch than rank 0, so its model or its frozen weights differ", rank)
	}
	return err
}

// firstLosses returns those of the first step's batch, in evaluation mode.
func (r *runner[T]) firstLosses(seed uint64) ([]T, error) {
	defer r.scorer.lock().Unlock()
	f, err := r.data.show(0)
	if err != nil {
		return nil, err
	}
	f.beginPieces(nil)
	defer f.endPieces()
	objective, err := r.scorer.scoring.Objective(f.model.Loss, f.weights)
	if err != nil {
		return nil, err
	}
	objective.Draw(seed)
	defer objective.Draw(0)
	losses, err := objective.Losses(nil)
	return slices.Clone(losses), err
}

// apart reports whether two lists of losses differ by more than rounding.
func apart[T graph.Float](a, b []T) bool {
	if len(a) != len(b) {
		return true
	}
	var size, gap float64
	for i := range a {
		size, gap = max(size, math.Abs(float64(a[i]))), max(gap, math.Abs(float64(a[i]-b[i])))
	}
	return gap > 1e-4*size
}

// showShare moves this rank's rows from the model's own graph, which has the whole batch, to one from Rebatch.
func (g *graphs[T]) showShare(ranks *collective.Group) (*feed[T], error) {
	from, to := ranks.Share(g.base.batch)
	r, err := g.find(max(to-from, 1), 0)
	if err == nil {
		err = r.borrow(g.base)
	}
	if err != nil {
		return nil, fmt.Errorf("train: Rebatch(%d): %w", max(to-from, 1), err)
	}
	g.split.Samples, g.split.From, g.split.To, g.split.Ranks, r.split = g.base.batch, from, to, ranks, &g.split
	g.split.Show = func(first int) error {
		first = min(first, g.base.batch-1)
		err := r.mask.takeRows(g.base.mask, first)
		for i, p := range r.placeholders {
			err = errors.Join(err, p.takeRows(g.base.placeholders[i], first))
		}
		return err
	}
	return r.feed, nil
}

// takeRows fills p from the rows of a larger placeholder, from first on.
func (p placeholder[T]) takeRows(whole placeholder[T], first int) error {
	switch {
	case p.node == nil:
	case p.width() != whole.width():
		return fmt.Errorf("a row of %s has another size after Rebatch", p.node.Name())
	case p.ints != nil:
		copy(p.ints, whole.ints[first*p.width():])
	default:
		copy(p.data, whole.data[first*p.width():])
	}
	return p.bind()
}
