package solvers

import (
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/smoothing"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// readState reads a checkpoint of any version. Only PowerHP and SLGH had other fields before version 3.
func readState(s checkpoint.Lister, c *checkpoint.Codec, version int) {
	if old, changed := s.(interface{ readVersion2(*checkpoint.Codec) }); changed && version <= 2 {
		old.readVersion2(c)
	} else {
		s.Fields(c)
	}
}

// readProbesVersion2 passes over a momentum.
func readProbesVersion2[T vector.Float](c *checkpoint.Codec, e *evaluate.Evaluator[T], p *smoothing.Probes[T]) {
	e.Fields(c)
	p.Normalizer.Fields(c)
	checkpoint.Flat(c, new(vector.Vector[T]))
	p.Unit.Fields(c)
}

func (st *slghState[T]) readVersion2(c *checkpoint.Codec) {
	readProbesVersion2(c, &st.Evaluator, &st.probes)
	c.Float(&st.radius)
}

// readVersion2 keeps the step, the levels of the loss and whether the start was trained.
// The default's scales and means belonged to other rules, and start again from the weights.
func (st *powerHPState[T]) readVersion2(c *checkpoint.Codec) {
	readProbesVersion2(c, &st.Evaluator, &st.probes)
	c.Int(new(int)) // depth
	st.levels.Fields(c)
	if !c.Section("network", false) {
		return
	}
	st.exploration.Trained = c.Section("trained start", false)
	new(scaling.Average).Fields(c) // evenness
	checkpoint.List(c, new([]struct{}), func(*struct{}) {
		c.Int(new(int))                // rows
		c.Float(new(float64))          // scale
		new(scaling.Average).Fields(c) // of the whitened steps
		checkpoint.Numbers(c, new([]T))
	})
}
