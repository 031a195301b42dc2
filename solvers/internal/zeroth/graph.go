package zeroth

import (
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// OnGraph returns the state whose Step runs a rule on a solver's Loss, in the order that [Rule] describes.
func OnGraph[S any, T vector.Float](rule Rule[S, T]) core.State[S] {
	st := &graphRun[S, T]{rule: rule, driver: driver[T]{rule: rule}}
	st.probes.Write, st.probes.Allocate = st.write, st.allocate
	return st
}

// graphRun is the driver's oracle on a graph.
type graphRun[S any, T vector.Float] struct {
	evaluate.Evaluator[T]
	rule    Rule[S, T]
	driver  driver[T]
	reads   bool
	spoiled bool // the last evaluation was not finite

	probes      graph.Probes[T]
	group       vector.Vector[T] // their Buffer
	first, last int              // the points that they are
}

func (st *graphRun[S, T]) Step(solver S) error {
	o := st.rule.Options(solver)
	seed, err := st.Begin(evaluate.Settings{Loss: o.Loss, Seed: o.Seed, Threads: o.Threads, Reads: o.FillReads})
	if err != nil {
		return err
	}
	st.reads = o.FillReads
	if err := st.driver.box.set(o.Lower, o.Upper, st.Dim); err != nil {
		return err
	}
	if err := st.chooseWidth(solver, seed); err != nil {
		return err
	}
	probes, centre, err := st.rule.Plan(solver, &st.Weights, seed)
	if err != nil {
		return err
	}
	if err := st.driver.step(&st.Weights, st, probes, centre); err != nil {
		return err
	}
	st.Pending.Loss = st.driver.loss
	return nil
}

// chooseWidth decides, before the first step, whether the search is wide.
func (st *graphRun[S, T]) chooseWidth(solver S, seed uint64) error {
	if st.Steps > 0 {
		return nil
	}
	rule, ok := st.rule.(widener)
	if !ok {
		return nil
	}
	rule.setWide(false) // a first step that failed may have set it
	if !st.Objective.CallsLossFunc() {
		return nil
	}
	if _, _, err := st.rule.Plan(solver, &st.Weights, seed); err != nil || !rule.onDefaults() {
		return err
	}
	wide, err := st.driver.scout(&st.Weights, st, seed)
	rule.setWide(wide)
	return err
}

func (st *graphRun[S, T]) evaluate(y *values, first int) error {
	st.first, st.last, st.probes.Count = first, first+len(y.means)-1, len(y.means)
	losses, err := st.ProbeLosses(&st.probes)
	if err != nil {
		return err
	}
	y.resize(len(y.means), len(losses)/len(y.means))
	for k := range y.means {
		i, row := st.point(k)-first, losses[k*y.width:][:y.width]
		y.means[i] = flat.Mean(row)
		to := y.row(i)
		for j, loss := range row {
			to[j] = float64(loss)
		}
		st.spoiled = !check.Finite(y.means[i])
	}
	return nil
}

// point returns the k-th point to evaluate. The Reads keep the last, which should be the weights if any is.
func (st *graphRun[S, T]) point(k int) int {
	if st.reads {
		return st.last - k
	}
	return st.first + k
}

// allocate gives probes that run one by one the driver's buffer, so that they take no further copy of the weights.
func (st *graphRun[S, T]) allocate(n int) []T {
	st.group = st.driver.buffer.Resize(st.Device, n)
	return st.group.Memory()
}

func (st *graphRun[S, T]) write(w []T, k int) { st.driver.place(st.group.Over(w), st.point(k)) }

func (st *graphRun[S, T]) commit() error {
	// BatchNorm's statistics follow the last evaluation, which must then be sound.
	// A step that ends on a NaN does not move, so its buffer is free.
	if st.spoiled {
		if ok, err := st.driver.finiteAt(st, centrePoint); err != nil {
			return err
		} else if !ok {
			return check.ErrLossNotFinite
		}
	}
	return st.Commit()
}

func (st *graphRun[S, T]) Fields(c *checkpoint.Codec) {
	st.Evaluator.Fields(c)
	st.driver.Fields(c)
}
