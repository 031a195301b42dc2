package graph_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

const wideRows, wideColumns = 128, 4096

// wideLoss has activations that dwarf its program and its weights.
func wideLoss[T graph.Float](rows int) (*sketch[T], *G.Node) {
	s := newSketch[T](3)
	return s, must(G.Mean(must(G.Tanh(must(G.Mul(s.dense(s.input(rows, 2), 2), s.input(2, wideColumns))))), 1))
}

func wideObjective(t *testing.T, w *graph.Workspace, rows int) *graph.Objective[float32] {
	s, loss := wideLoss[float32](rows)
	w.Attach(s.g)
	return s.objective(t, loss, graph.Threads(1), graph.Gradients())
}

func TestProgramsInOneWorkspaceShareMemory(t *testing.T) {
	var w graph.Workspace
	var objectives []*graph.Objective[float32]
	var want [][]float32
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range 8 {
		objectives = append(objectives, wideObjective(t, &w, wideRows-i))
		want = append(want, meanGradient(t, objectives[i]))
		objectives[i].Release()
	}
	runtime.ReadMemStats(&after)
	if blocks := float64(after.TotalAlloc-before.TotalAlloc) / (4 * wideRows * wideColumns); blocks > 6 {
		t.Errorf("eight programs allocated %.1f times the size of an activation", blocks)
	}
	var group sync.WaitGroup
	for i, o := range objectives {
		group.Go(func() {
			defer o.Release()
			if !slices.Equal(meanGradient(t, o), want[i]) {
				t.Errorf("program %d has another gradient beside the others", i)
			}
		})
	}
	group.Wait()
}

func TestOutgrownMemoryIsFreed(t *testing.T) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (4 * wideRows * wideColumns)
	}
	var w graph.Workspace
	var objectives []*graph.Objective[float32]
	before := live()
	for n := wideRows / 8; n <= wideRows; n += wideRows / 8 {
		o := wideObjective(t, &w, n)
		losses(t, o, nil)
		o.Release()
		objectives = append(objectives, o)
	}
	open := live()
	if open-before > 2.5 {
		t.Errorf("eight growing programs hold %.1f times the size of the largest activation", open-before)
	}
	if check(t, w.Close()); open-live() < 0.9 {
		t.Error("Close did not free the largest activation")
	}
	runtime.KeepAlive(objectives)
}

func TestBorrowedMemoryMayHoldAnything(t *testing.T) {
	var w graph.Workspace
	single := wideObjective(t, &w, wideRows) // leaves a block of the other float type
	losses(t, single, nil)
	single.Release()
	for seed := range uint64(20) {
		gradient := func(w *graph.Workspace) []float64 {
			s, loss := randomLoss[float64](seed, 2001)
			w.Attach(s.g)
			o := s.objective(t, loss)
			defer o.Release()
			return meanGradient(t, o)
		}
		near(t, "gradient", gradient(&w), gradient(new(graph.Workspace)), 0)
	}
}

func TestACacheSharesOneBlockAndCloseFreesIt(t *testing.T) {
	device := newRemote()
	cache := graph.NewCache[float64](3, 0, device.option(), graph.Gradients())
	for rows := range 6 {
		s, loss := wideLoss[float64](16 - rows)
		o, err := cache.Objective(loss, s.weights)
		check(t, err)
		near(t, "gradient", meanGradient(t, o), meanGradient(t, s.objective(t, loss)), 0)
		o.Release()
	}
	if device.allocated != 1 {
		t.Errorf("six programs took %d buffers", device.allocated)
	}
	for seed := range uint64(5) { // these are too small to borrow
		s, loss := randomLoss[float64](seed, 2)
		o, err := cache.Objective(loss, s.weights)
		check(t, err)
		losses(t, o, nil)
	}
	if device.live != 1+3 {
		t.Errorf("%d buffers are left for the block and three programs", device.live)
	}
	if check(t, cache.Close()); device.live != 0 {
		t.Errorf("%d buffers are left after Close", device.live)
	}
}

func TestACacheKeepsTheLossesThatComeBack(t *testing.T) {
	cache := graph.NewCache[float64](4, 2)
	use := func(s *sketch64, loss *G.Node) (*sketch64, *G.Node) {
		_, err := cache.Objective(loss, s.weights)
		check(t, err)
		return s, loss
	}
	old, oldLoss := use(randomLoss[float64](0, 2))
	once, onceLoss := use(randomLoss[float64](1, 2))
	use(old, oldLoss)
	for seed := range uint64(5) {
		use(randomLoss[float64](seed, 3))
	}
	if cache.Lookup(oldLoss, old.weights) == nil || cache.Lookup(onceLoss, once.weights) != nil {
		t.Error("new graphs should push out only those that were used once")
	}
	if cache.Lookup(oldLoss, old.weights[1:]) != nil {
		t.Error("found an objective of other weights")
	}
}
