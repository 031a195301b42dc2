package solvers

import (
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
)

// On moves the solver and its state to a GPU, or with nil back to the CPU. It then evaluates its Loss and makes
// its update there. Each step copies the weights there and back, so you may read or edit them between steps.
//
// SOAP, Lion, SparseAdam, HiZOO and ZoDiag keep their state and their update on the CPU.
func (s *solver[S]) On(d *graph.Device) error { return s.move(*new(S), d, false) }

// KeepOn is On, except that the weights stay on the GPU from a step until Sync. Meanwhile their Go values are out of
// date, and whatever evaluates them must be made with [graph.On] for the same device.
func (s *solver[S]) KeepOn(d *graph.Device) error { return s.move(*new(S), d, true) }

// Sync brings the weights' Go values up to date after KeepOn. You may then read or edit them, until the next step.
func (s *solver[S]) Sync() error { return s.sync(*new(S)) }

func (s *solver[S]) sync(m S) error {
	return s.alone(m, func(core.State[S]) error { return s.core.Place.Sync() })
}

// A hostOnly method reads single elements, or needs an operation that a GPU lacks.
type hostOnly interface{ hostOnly() }

// move also moves a base of this package.
func (s *solver[S]) move(m S, d *graph.Device, keep bool) error {
	to := flat.Place{Device: d, Keeps: keep}
	if _, stays := any(m).(hostOnly); !stays {
		to.State = device.QueueOf(d)
	}
	return s.alone(m, func(core.State[S]) error {
		if base := asOwn(baseOf(m)); base != nil {
			if err := base.On(d); err != nil {
				return err
			}
		}
		return s.core.Move(to, m.newStates, readState)
	})
}

func (s *solver[S]) place() *flat.Place { return &s.core.Place }
