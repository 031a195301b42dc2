package solvers

import (
	"errors"

	"github.com/basinopt/basin/solvers/internal/search"
	"gonum.org/v1/gonum/optimize"
)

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
	return &search.Method{Prepare: func() (job search.Job, err error) {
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
