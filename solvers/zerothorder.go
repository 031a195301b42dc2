package solvers

import (
	"errors"

	"github.com/basinopt/basin/solvers/internal/zeroth"
	"gonum.org/v1/gonum/optimize"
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
// Where Loss calls a Go function (graph.LossFunc), and Rate and Radius are both unset, the first
// step makes 17 more evaluations to choose between their usual defaults and a wide search, whose
// probes go as far as the weights are large. ZoDiag adapts its own radius instead.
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
	job() zeroth.Job
}

// AsMethod returns the solver as a method for [optimize.Minimize]. Each run starts
// afresh from the solver's settings, of which Loss and Threads are not used, and
// makes the queries that Step would make. A wrong setting is Minimize's error.
//
// A step is one major iteration, and the result is the best point evaluated. So
// that the iterate can be that point, a solver that does not query it does so
// every tenth step. A start with no finite value is searched around, ever wider.
//
// With Settings.Concurrent above 1, a step's queries run at once and give the
// same result. Settings.FuncEvaluations is then exceeded by at most the queries
// in flight, as for any gonum method; otherwise it is exact.
//
// gonum's default Converger stops after 100 iterations without a gain, which is
// early for a random search, so the last 50 of them take 20 to 100 steps each.
// To spend a whole budget, set it to [optimize.NeverTerminate].
func AsMethod(solver ZerothOrder) optimize.Method {
	return &zeroth.Method{Prepare: func() (job zeroth.Job, err error) {
		// Only a nil solver can panic here, but it may be embedded at any depth, and
		// Minimize calls this in a goroutine from which the caller could not recover.
		defer func() {
			if recover() != nil {
				err = errors.New("solvers: AsMethod was given a nil solver")
			}
		}()
		return solver.job(), nil
	}}
}
