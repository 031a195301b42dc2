package solvers

import (
	"errors"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/search"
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
	name() string
	searchSettings() searchSettings
	// newRules returns the method's arithmetic in each precision.
	newRules() (search.Rule[float32], search.Rule[float64])
}

// searchSettings are the fields that all zeroth-order solvers have.
type searchSettings struct {
	evaluate.Settings
	lower, upper []float64
}

func newSearchState[S ZerothOrder](solver S, double bool) state[S] {
	rule32, rule64 := solver.newRules()
	if double {
		return &searchState[S, float64]{search: search.Search[float64]{Rule: rule64}}
	}
	return &searchState[S, float32]{search: search.Search[float32]{Rule: rule32}}
}

// searchState runs a search on a graph. It is the search's oracle.
type searchState[S ZerothOrder, T kernel.Float] struct {
	evaluate.Evaluator[T]
	search  search.Search[T]
	reads   bool
	spoiled bool // the last evaluation was not finite
}

func (st *searchState[S, T]) step(solver S) error {
	o := solver.searchSettings()
	seed, err := st.Begin(o.Settings)
	if err != nil {
		return err
	}
	st.reads = o.Reads
	if err := st.search.Step(&st.Weights, o.lower, o.upper, seed, st, false); err != nil {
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
