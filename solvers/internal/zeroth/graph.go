package zeroth

import (
	"errors"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// OnGraph returns the state whose Step runs a rule on a solver's Loss, in the order that [Rule] describes.
func OnGraph[S any, T vector.Float](rule Rule[S, T]) core.State[S] {
	return &graphRun[S, T]{rule: rule, driver: driver[T]{rule: rule}}
}

// graphRun is the driver's oracle on a graph.
type graphRun[S any, T vector.Float] struct {
	evaluate.Evaluator[T]
	rule    Rule[S, T]
	driver  driver[T]
	reads   bool
	spoiled bool // the last evaluation was not finite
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

func (st *graphRun[S, T]) evaluate(y []float64, first int) (err error) {
	for i := range y {
		if st.reads {
			i = len(y) - 1 - i // the Reads keep the last evaluation, which should be at the weights if any is
		}
		st.driver.place(st.driver.buffer, first+i)
		_, y[i], err = st.Losses(st.driver.buffer)
		if st.spoiled = errors.Is(err, check.ErrLossNotFinite); err != nil && !st.spoiled {
			return err
		}
	}
	return nil
}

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
