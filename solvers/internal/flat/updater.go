package flat

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// threadWeights is the least number of weights worth waking another thread for.
const threadWeights = 1 << 18

// A Mover updates weights with constants of type S.
type Mover[T vector.Float, S comparable] interface {
	// Move updates a run that starts at an offset in the flat vector.
	Move(w, grad vector.Vector[T], offset int, step *S)
	// MoveRows updates a table's Rows.
	MoveRows(p *Part[T], grad vector.Vector[T], step *S)
}

// An Updater applies an elementwise update to all the weights, and shares a large one among threads.
type Updater[T vector.Float, S comparable] struct {
	steps        []S   // of each part
	lazy         []int // the parts of which only the rows that were looked up move
	tasks        *kernel.Tasks
	grads        []vector.Vector[T] // of each part
	threads, dim int                // that the tasks were planned for
}

// Add gives the next part its constants. If lazy is set the part must be a table, and only its Rows move.
func (u *Updater[T, S]) Add(step S, lazy bool) {
	if lazy {
		u.lazy = append(u.lazy, len(u.steps))
	}
	u.steps = append(u.steps, step)
}

// Run uses up the constants. Every call must have the same m and w.
func (u *Updater[T, S]) Run(m Mover[T, S], w *Weights[T], grads []vector.Vector[T], threads int) {
	u.grads = grads
	rest := w.Dim
	for _, i := range u.lazy {
		p := &w.Parts[i]
		m.MoveRows(p, grads[i], &u.steps[i])
		rest -= p.Data.Len()
	}
	if w.Device != nil {
		u.coverRuns(m, w)
	} else if rest < 2*threadWeights {
		u.cover(m, w, 0, w.Dim)
	} else {
		u.plan(m, w, min(cmp.Or(threads, runtime.GOMAXPROCS(0)), rest/threadWeights))
		u.tasks.Run()
	}
	u.steps, u.lazy = u.steps[:0], u.lazy[:0]
}

func (u *Updater[T, S]) plan(m Mover[T, S], w *Weights[T], threads int) {
	const piece = threadWeights / 4
	if u.threads != threads || u.dim != w.Dim {
		u.threads, u.dim = threads, w.Dim
		u.tasks = kernel.NewTasks(kernel.NewPool(threads), (w.Dim+piece-1)/piece, threads, func(_, i int) {
			u.cover(m, w, i*piece, (i+1)*piece)
		})
	}
}

// cover updates the weights between two offsets.
func (u *Updater[T, S]) cover(m Mover[T, S], w *Weights[T], from, to int) {
	for i := range w.Parts {
		p := &w.Parts[i]
		if first, end := max(from-p.Offset, 0), min(to-p.Offset, p.Data.Len()); first < end && !slices.Contains(u.lazy, i) {
			m.Move(p.Data.Slice(first, end-first), u.grads[i].From(first), p.Offset+first, &u.steps[i])
		}
	}
}

// coverRuns makes one launch for neighbours with the same constants. On a GPU the gradients are one flat vector too.
func (u *Updater[T, S]) coverRuns(m Mover[T, S], w *Weights[T]) {
	for i := 0; i < len(w.Parts); {
		first, n := i, 0
		for ; i < len(w.Parts) && (i == first || u.steps[i] == u.steps[first]); i++ {
			n += w.Parts[i].Data.Len()
		}
		m.Move(w.Parts[first].Data.Slice(0, n), u.grads[first].Slice(0, n), w.Parts[first].Offset, &u.steps[first])
	}
}
