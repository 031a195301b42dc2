package graph_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/cpu"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/workspace"
)

// A remote is a second back end. It has the processor's kernels, but they never touch the caller's memory:
// it copies the slots there and back. Its buffers are of a type of its own, and it counts them.
type remote struct {
	backend.Backend[float64]
	runs, allocated, live int
	full                  bool // it has no memory left
}

func (r *remote) option() graph.Option {
	return graph.OnDevice(func(int) backend.Device { return backend.Device{Float64: r} })
}

func newRemote() *remote { return &remote{Backend: cpu.New(1).Float64} }

type remoteBuffer struct {
	workspace.Buffer
	of *remote
}

func (b remoteBuffer) Free() {
	b.of.live--
	b.Buffer.Free()
}

var errFull = errors.New("the device is full")

func (r *remote) Allocate(n int) (workspace.Buffer, error) {
	if r.full {
		return nil, errFull
	}
	r.allocated++
	r.live++
	b, err := r.Backend.Allocate(n)
	return remoteBuffer{b, r}, err
}

func (r *remote) Owns(b workspace.Buffer) bool {
	own, ok := b.(remoteBuffer)
	return ok && own.of == r
}

func (r *remote) Compile(code *ir.Code, slots [][]float64, host backend.Host[float64]) (_ backend.Executable, err error) {
	e := &remoteExecutable{of: r, code: code, near: slots, far: make([][]float64, len(slots))}
	e.inner, err = r.Backend.Compile(code, e.far, host)
	return e, err
}

type remoteExecutable struct {
	of        *remote
	inner     backend.Executable
	code      *ir.Code
	near, far [][]float64
}

func (e *remoteExecutable) Use(b workspace.Buffer) {
	if b != nil {
		b = b.(remoteBuffer).Buffer
	}
	e.inner.Use(b)
}

func (e *remoteExecutable) Run(phase ir.Phase, seed uint64) error {
	e.of.runs++
	var results []*ir.Value
	for i, slot := range e.near {
		e.far[i] = slices.Clone(slot)
	}
	for _, v := range e.code.Values {
		if v.Slot != nil && v.Op != ir.OpInput && v.Phase == phase && !v.Boxed() {
			results = append(results, v)
			e.far[v.Slot.Index] = slices.Repeat([]float64{math.NaN()}, len(e.near[v.Slot.Index]))
		}
	}
	err := e.inner.Run(phase, seed)
	for _, v := range results {
		rows := 1
		if v.Slot.Pitch != 0 {
			rows = v.Shape[0]
		}
		for row := range rows {
			at := row * v.Slot.Pitch
			copy(e.near[v.Slot.Index][at:], e.far[v.Slot.Index][at:][:v.Size()/rows])
		}
	}
	return err
}

// everyResult runs a random graph through an objective for each goal, and through a machine.
func everyResult(t *testing.T, seed uint64, opts ...graph.Option) [][]float64 {
	s, loss := randomLoss[float64](seed, []int{3, 301}[seed%2])
	o := s.objective(t, loss, opts...)
	o.Hold()
	results := [][]float64{losses(t, o, nil), meanGradient(t, o), make([]float64, o.Dim())}
	check(t, o.HessianProduct(results[2], s.normals(o.Samples()), s.normals(o.Dim())))
	if o.Samples() == 3 {
		results = append(results, make([]float64, 3*o.Dim()))
		check(t, o.SampleGradients(results[3]))
	}
	check(t, o.Close())
	check(t, s.machine(t, must(G.Mean(loss)), opts...).Close())
	return append(results, s.gradients(t))
}

func TestRandomGraphsOnASecondBackEnd(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			device := newRemote()
			got := everyResult(t, seed, device.option())
			for i, want := range everyResult(t, seed) {
				near(t, fmt.Sprint("result ", i), got[i], want, 0)
			}
			if device.runs == 0 || device.allocated == 0 || device.live != 0 {
				t.Errorf("%d runs, and %d of %d buffers left after Close", device.runs, device.live, device.allocated)
			}
		})
	}
}

func TestAFunctionWithAUsersOpOnASecondBackEnd(t *testing.T) {
	s, device := newSketch[float64](1), newRemote()
	x := s.input(4, 3)
	y, rows := must(G.Tanh(must(G.ApplyOp(doubler{func() error { return nil }}, s.dense(x, 2))))), s.normals(7*3)
	answer := func(opts ...graph.Option) []float64 {
		f, err := graph.NewFunction[float64](y, G.Nodes{x}, opts...)
		check(t, err)
		outputs, err := f.Append(nil, rows)
		check(t, err)
		return outputs
	}
	if near(t, "outputs", answer(device.option()), answer(), 0); device.runs == 0 {
		t.Error("the device did not run")
	}
}

func TestAFullDeviceIsAnErrorThatPasses(t *testing.T) {
	s, loss := randomLoss[float64](1, 3)
	device := newRemote()
	device.full = true
	o := s.objective(t, loss, device.option())
	if _, err := o.Losses(nil); !errors.Is(err, errFull) {
		t.Errorf("on a full device: %v", err)
	}
	device.full = false
	near(t, "losses", losses(t, o, nil), losses(t, s.objective(t, loss), nil), 0)
}

func TestRunsMayFollowClose(t *testing.T) {
	s, loss := randomLoss[float64](2, 5)
	o, m := s.objective(t, loss), s.machine(t, must(G.Mean(loss)))
	want, wantOfMachine := meanGradient(t, o), s.gradients(t)
	check(t, errors.Join(o.Close(), o.Close(), m.Close(), m.Close()))
	if o.Gradient(make([]float64, o.Dim()), make([]float64, o.Samples())) == nil {
		t.Error("took a gradient after Close")
	}
	check(t, m.RunAll())
	near(t, "objective's gradient", meanGradient(t, o), want, 0)
	near(t, "machine's gradient", s.gradients(t), wantOfMachine, 0)
}
