package solvers

import (
	"errors"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/search"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// ZerothOrder is a solver that needs only the values of its loss: [ZoDiag],
// [ZoVH], [ZoAR], [ZOO], [MeZO], [FZOO] or [HiZOO]. It calls for neither Grad nor
// RunAll, and [AsMethod] runs it on a plain function.
//
// Lower and Upper, if set, bound the weights. Each holds one number for all
// weights, or one for each in the order of the list, row by row. Every query and
// every iterate is moved to the nearest point of that box.
//
// A region in which the loss is NaN or infinite neither ends a run nor wins it.
// A probe there counts as worse than the others, a move into it is refused or
// taken back, and steps shorten for a while; this takes a few more evaluations.
// Step returns [ErrNotFinite], with nothing changed, only when the fault cannot
// be such a region: if a second evaluation of the point is finite, or if the loss
// is finite neither at the weights nor at a recent good point, as in a bad batch.
// That point is kept for up to 2²⁰ weights.
type ZerothOrder interface {
	gorgonia.Solver
	job() search.Job
}

// searchSettings are the fields that all zeroth-order solvers have.
type searchSettings struct {
	evaluate.Settings
	lower, upper []float64
}

// A searcher is the struct of a zeroth-order method.
type searcher interface {
	name() string
	searchSettings() searchSettings
}

// A rule is the arithmetic of a zeroth-order method with the settings S.
type rule[S any, T vector.Float] interface {
	// Plan draws the directions around w. It returns the number of probes, and whether the value at w itself is needed too.
	Plan(settings S, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error)
	search.Rule[T]
}

// onGraph returns the state that runs a rule on a solver's Loss.
func onGraph[S searcher, T vector.Float](r rule[S, T]) core.State[S] {
	return &searchState[S, T]{rule: r, search: search.Search[T]{Rule: r}}
}

// jobOf is onGraph for a plain function.
func jobOf[S searcher](solver S, r rule[S, float64]) search.Job {
	o := solver.searchSettings()
	plan := func(w *flat.Weights[float64], seed uint64) (int, bool, error) { return r.Plan(solver, w, seed) }
	return search.Job{Name: solver.name(), Plan: plan, Rule: r, Seed: o.Seed, Lower: o.lower, Upper: o.upper}
}

// searchState runs a search on a graph. It is the search's oracle.
type searchState[S searcher, T vector.Float] struct {
	evaluate.Evaluator[T]
	rule    rule[S, T]
	search  search.Search[T]
	reads   bool
	spoiled bool // the last evaluation was not finite
}

func (st *searchState[S, T]) Step(solver S) error {
	o := solver.searchSettings()
	seed, err := st.Begin(o.Settings)
	if err != nil {
		return err
	}
	st.reads = o.Reads
	if err := st.search.Bound(o.lower, o.upper, st.Dim); err != nil {
		return err
	}
	probes, centre, err := st.rule.Plan(solver, &st.Weights, seed)
	if err != nil {
		return err
	}
	if err := st.search.Step(&st.Weights, st, probes, centre); err != nil {
		return err
	}
	st.Pending.Loss = st.search.Loss
	return nil
}

func (st *searchState[S, T]) Evaluate(y []float64, first int) (err error) {
	for i := range y {
		if st.reads {
			i = len(y) - 1 - i // the Reads keep the last evaluation, which should be at the weights if any is
		}
		st.search.Place(st.search.Buffer, first+i)
		_, y[i], err = st.Losses(st.search.Buffer)
		if st.spoiled = errors.Is(err, check.ErrLossNotFinite); err != nil && !st.spoiled {
			return err
		}
	}
	return nil
}

func (st *searchState[S, T]) Commit() error {
	// BatchNorm's statistics follow the last evaluation, which must then be sound.
	// A step that ends on a NaN does not move, so its buffer is free.
	if st.spoiled {
		if ok, err := st.search.FiniteAt(st, search.CentrePoint); err != nil {
			return err
		} else if !ok {
			return check.ErrLossNotFinite
		}
	}
	return st.Evaluator.Commit()
}

func (st *searchState[S, T]) Fields(c *checkpoint.Codec) {
	st.Evaluator.Fields(c)
	st.search.Fields(c)
}
