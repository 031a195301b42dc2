package tally

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/kernel"
)

// A Sum counts the runs whose gradients one weight holds, so that a solver which has no use
// for them does not drop them unseen. Anyone may zero a gradient and nothing tells of it, so
// the Sum watches one element that was not zero.
type Sum struct {
	runs  int
	at    int
	value float64
}

// Sum returns the record of one of the graph's inputs.
func (p *Passes) Sum(n *gorgonia.Node) *Sum {
	sum, found := p.sums.Load(n.ID())
	if !found {
		sum, _ = p.sums.LoadOrStore(n.ID(), new(Sum))
	}
	return sum.(*Sum)
}

// Before precedes a machine's addition to a gradient.
func Before[T kernel.Float](s *Sum, gradient []T) {
	if s.at >= len(gradient) || gradient[s.at] == 0 {
		s.runs = 0
	}
}

// After follows that addition. The element at place is not zero, unless all are.
func After[T kernel.Float](s *Sum, gradient []T, place int) {
	if s.runs++; s.runs == 1 || gradient[s.at] == 0 {
		s.at = place
	}
	s.value = float64(gradient[s.at])
}

// Runs returns how many runs a gradient is the sum of, or 0 if it is zero or the work of another machine.
func Runs[T kernel.Float](s *Sum, gradient []T) int {
	if s.at >= len(gradient) || gradient[s.at] == 0 || s.runs > 1 && float64(gradient[s.at]) != s.value {
		return 0
	}
	return s.runs
}
