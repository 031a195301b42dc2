//go:build linux || darwin

package solvers_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// The whole battery runs once more, on the hidden device.
func init() { placements["hidden device"] = func(w row) row { return w.onDevice(new(traffic)) } }

func (w row) onDevice(count *traffic) row {
	build := w.make
	w.make = func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		s := build(loss, steps, rate)
		solvers.OnDevice(s, hidden(count))
		return s
	}
	return w
}

func TestHiddenDeviceIsHidden(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	device := hidden(new(traffic)).Double
	there, here := vector.New(device, 8), vector.Of(make([]float64, 8))
	for name, touch := range map[string]func(){
		"writing an address":          func() { device.Allocate(1)[0] = 1 },
		"asking for the elements":     func() { there.Host() },
		"the CPU on the device's":     func() { here.Copy(there) },
		"the device on the CPU's own": func() { there.Copy(here) },
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s did not fail", name)
				}
			}()
			touch()
		}()
	}
}

// layered has a matrix of more than one block each way, which the battery's models lack.
func layered(t *testing.T, width int) *rig[float32] {
	r, rng := newRig[float32](t, 8), rand.New(rand.NewPCG(1, 2))
	x := r.x
	for i, shape := range [][]int{{features, width}, {width, width - 3}, {width - 3, 1}} {
		data := make([]float32, shape[0]*shape[1])
		for k := range data {
			data[k] = float32(rng.NormFloat64() / 16)
		}
		x = must(gorgonia.Tanh(must(gorgonia.Mul(x, r.weight(fmt.Sprint("w", i), data, shape...)))))
	}
	return r.fit(x).in(onMachine)
}

// deviceRows adds bounds, too many directions to keep, and bases that take copies.
func deviceRows() []row {
	with := func(name string, build func(loss *gorgonia.Node) solver) row {
		return row{name: name, make: func(loss *gorgonia.Node, _ int, _ solvers.Schedule) solver { return build(loss) }}
	}
	return append(slices.Clone(rows),
		with("ZoVH-wide", func(loss *gorgonia.Node) solver {
			return &solvers.ZoVH{Loss: loss, Steps: horizon, History: 40, Lower: []float64{-0.1}}
		}),
		with("SAM-SOAP", func(loss *gorgonia.Node) solver { return &solvers.SAM{Loss: loss, Base: new(solvers.SOAP)} }),
		with("SAM-Muon", func(loss *gorgonia.Node) solver { return &solvers.SAM{Loss: loss, Base: new(solvers.Muon)} }),
	)
}

// A run that moves to the device and back, through checkpoints, has the bits of one that stayed.
func TestRunsMoveBetweenDevices(t *testing.T) {
	for _, w := range deviceRows() {
		t.Run(w.name, func(t *testing.T) {
			there, entries := w.onDevice(new(traffic)), 2000
			if strings.Contains(w.name, "SOAP") {
				entries = 50 // it decomposes a matrix of that side
			}
			run := func(legs ...row) (results []string) {
				net, table := layered(t, 70), newFactorisation(t, entries).on("machine")
				var netState, tableState string
				for _, leg := range legs {
					onNet, onTable := leg.on(net.cost), leg.on(table.cost)
					if netState != "" {
						succeed(t, errors.Join(onNet.UnmarshalBinary([]byte(netState)), onTable.UnmarshalBinary([]byte(tableState))))
					}
					for range 4 {
						table.run(net.train(onNet, 1).batch)
						succeed(t, table.apply(onTable))
					}
					netState, tableState = saved(t, onNet), saved(t, onTable)
				}
				return []string{netState, tableState, fmt.Sprint(net.values(), table.values())}
			}
			if !slices.Equal(run(there, w, there), run(w, w, w)) {
				t.Fatal("the weights or the checkpoints differ")
			}
		})
	}
}

func TestForeignBaseWorksThroughCopies(t *testing.T) {
	run := func(d vector.Devices) []float64 {
		r := layered(t, 8)
		s := &solvers.SAM{Loss: r.cost, Base: gorgonia.NewAdamSolver()}
		solvers.OnDevice(s, d)
		return r.train(s, 3).values()
	}
	sameBits(t, run(hidden(new(traffic))), run(vector.Devices{}))
}

// Only the weights, the given gradient, and what the graph on the CPU takes and gives may cross in a warm step.
func TestStateStaysOnTheDevice(t *testing.T) {
	for _, w := range rows {
		var count traffic
		r := layered(t, 70)
		s, dim := w.onDevice(&count).on(r.cost), len(r.values())
		r.train(s, 5)
		if stays := slices.Contains([]string{"SOAP", "Lion", "HiZOO", "ZoDiag"}, w.name); stays != (count.allocated == 0) {
			t.Errorf("%s holds %d elements on the device", w.name, count.allocated)
		}
		passes := func() (forward, backward int) {
			if s, ok := s.(reporter); ok {
				return s.Report().Forward, s.Report().Backward
			}
			return 0, 0
		}
		forward, backward := passes()
		count = traffic{}
		r.train(s, 1)
		nowForward, nowBackward := passes()
		forward, backward = nowForward-forward, nowBackward-backward
		if forward == 0 {
			backward = 1 // the caller's
		}
		if count.allocated > 0 || count.written/dim > 1+backward || count.read/dim > 1+forward {
			t.Errorf("%s, with %d weights and %d+%d passes: %+v", w.name, dim, forward, backward, count)
		}
	}
}
