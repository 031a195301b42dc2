package program

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/graph/internal/passes"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// CompileGroup compiles the losses alone, for a group of weight vectors whose size GroupFor has given.
func CompileGroup[T kernel.Float](loss *gorgonia.Node, weights gorgonia.Nodes, size int, config Config) (_ *Loss[T], err error) {
	defer lower.Recovered(&err, "cannot compile the loss")
	code, err := lower.NewLoss(loss, weights, dense.Dtype[T](), config.Evaluation, lower.Outputs{Losses: true})
	if err != nil {
		return nil, err
	}
	// The first slot takes all the vectors, and the others stay empty.
	l := &Loss[T]{Group: size}
	l.Program, err = generate[T](loss.Graph(), code.Unit, config, func(p passes.Pipeline) error {
		return p.Stack(&code.Code, code.Weights, code.Losses, size)
	})
	if err != nil {
		return nil, err
	}
	l.Losses, l.vectors = l.own(code.Losses, size*code.Samples), l.slot(code.Weights[0])
	l.losses = l.slot(code.Losses)
	return l, nil
}

// StartGroup runs the forward phase at Group vectors, of which only the first count are wanted.
func (l *Loss[T]) StartGroup(vectors []T, count int, seed uint64, held bool) error {
	if l.Group == 1 {
		return l.Start(vectors, seed, held)
	}
	*l.vectors, l.probes = vectors, count
	return l.Program.Start(seed, held)
}

// QueueGroup is StartGroup that has the wanted losses in dst once Wait has returned, so that a GPU waits only once for many groups.
func (l *Loss[T]) QueueGroup(dst, vectors []T, count int, seed uint64, held bool) error {
	if l.queued == nil {
		err := l.StartGroup(vectors, count, seed, held)
		copy(dst, l.Losses)
		return err
	}
	*l.losses, l.deferred = dst, true
	defer func() { *l.losses, l.deferred = l.Losses, false }()
	return l.StartGroup(vectors, count, seed, held)
}

// GroupFor returns the size of the groups in which to evaluate so many probes.
func (l *Loss[T]) GroupFor(probes int) int {
	if probes < 2 {
		return 1
	}
	if l.largestGroup == 0 {
		l.largestGroup, l.callsFunc = l.groupLimit()
	}
	// The last group is filled up, which costs nothing where the time goes to a Go function.
	for groups := (probes + l.largestGroup - 1) / l.largestGroup; ; groups++ {
		size := (probes + groups - 1) / groups
		if unused := (size - probes%size) % size; l.callsFunc || unused <= probes/16 {
			return size
		}
	}
}

// funcElements is the memory that a group may take for the sake of a function that runs in parallel.
const funcElements = 1 << 22

func (l *Loss[T]) groupLimit() (limit int, callsFunc bool) {
	if len(l.weights) == 0 || len(l.reads) > 0 || !passes.Stackable(&l.unit.Code) {
		return 1, false
	}
	perProbe := l.unit.Memory
	for _, w := range l.weights {
		perProbe += w.size
	}
	var limits []int
	for _, v := range l.unit.Values {
		switch call := l.unit.Calls[v]; {
		case v.Op != ir.OpCall, call.Internal && len(v.Args) == 0: // a constant
		case call.Func == nil: // a user's op may have a state, so it must see the probes one after another
			return 1, false
		case call.Func.Group > 0:
			limits = append(limits, call.Func.Group)
		default:
			limits = append(limits, max(l.threads, funcElements/perProbe))
		}
	}
	if limits != nil {
		return slices.Min(limits), true
	}
	return passes.LargestGroup(&l.unit.Code, perProbe, l.queued != nil), false
}
