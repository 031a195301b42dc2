package solvers

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// threadWeights is the least number of weights worth waking another thread for.
const threadWeights = 1 << 18

// A mover updates a run of weights that starts at an offset in the flat vector, with constants of type S.
type mover[T vector.Float, S any] interface {
	move(w, grad vector.Vector[T], offset int, step *S)
}

// An updater applies an elementwise update to all the weights, and shares a large one among threads.
type updater[T vector.Float, S any] struct {
	steps        []S   // of each part
	lazy         []int // the parts of which only the rows that were looked up move
	tasks        *kernel.Tasks
	threads, dim int // that the tasks were planned for
}

// add gives the next part its constants. If lazy is set the part must be a table, and only its Rows move.
func (u *updater[T, S]) add(step S, lazy bool) {
	if lazy {
		u.lazy = append(u.lazy, len(u.steps))
	}
	u.steps = append(u.steps, step)
}

// run uses up the constants. Every call must have the same m and g.
func (u *updater[T, S]) run(m mover[T, S], g *gradients[T], threads int) {
	rest := g.Dim
	for _, i := range u.lazy {
		p := &g.Parts[i]
		for _, r := range p.Rows {
			m.move(p.Row(p.Data, r), p.Row(g.grads[i], r), p.Offset+r*p.Width, &u.steps[i])
		}
		rest -= p.Data.Len()
	}
	if rest < 2*threadWeights || g.Device != nil {
		u.cover(m, g, 0, g.Dim)
	} else {
		u.plan(m, g, min(cmp.Or(threads, runtime.GOMAXPROCS(0)), rest/threadWeights))
		u.tasks.Run()
	}
	u.steps, u.lazy = u.steps[:0], u.lazy[:0]
}

func (u *updater[T, S]) plan(m mover[T, S], g *gradients[T], threads int) {
	const piece = threadWeights / 4
	if u.threads != threads || u.dim != g.Dim {
		u.threads, u.dim = threads, g.Dim
		u.tasks = kernel.NewTasks(kernel.NewPool(threads), (g.Dim+piece-1)/piece, threads, func(_, i int) {
			u.cover(m, g, i*piece, (i+1)*piece)
		})
	}
}

// cover updates the weights between two offsets.
func (u *updater[T, S]) cover(m mover[T, S], g *gradients[T], from, to int) {
	for i := range g.Parts {
		p := &g.Parts[i]
		if first, end := max(from-p.Offset, 0), min(to-p.Offset, p.Data.Len()); first < end && !slices.Contains(u.lazy, i) {
			m.move(p.Data.Slice(first, end-first), g.grads[i].From(first), p.Offset+first, &u.steps[i])
		}
	}
}
