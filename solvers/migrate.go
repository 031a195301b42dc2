package solvers

import (
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/scaling"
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

// readVersion2 passes over a momentum.
func (st *smoother[T]) readVersion2(c *checkpoint.Codec) {
	st.Evaluator.Fields(c)
	st.normalizer.Fields(c)
	checkpoint.Flat(c, new(vector.Vector[T]))
	st.unit.Fields(c)
}

func (st *slghState[T]) readVersion2(c *checkpoint.Codec) {
	st.smoother.readVersion2(c)
	c.Float(&st.radius)
}

// readVersion2 keeps the step, the levels of the loss and whether the start was trained.
// The default's scales and means belonged to other rules, and start again from the weights.
func (st *powerHPState[T]) readVersion2(c *checkpoint.Codec) {
	st.smoother.readVersion2(c)
	c.Int(new(int)) // depth
	st.levels.Fields(c)
	if !c.Section("network", false) {
		return
	}
	st.search.trained = c.Section("trained start", false)
	new(scaling.Average).Fields(c) // evenness
	checkpoint.List(c, new([]struct{}), func(*struct{}) {
		c.Int(new(int))                // rows
		c.Float(new(float64))          // scale
		new(scaling.Average).Fields(c) // of the whitened steps
		checkpoint.Numbers(c, new([]T))
	})
}
