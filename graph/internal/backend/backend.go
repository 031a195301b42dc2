// Package backend says what the compiler needs of a device.
package backend

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/passes"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/workspace"
)

// A Backend runs code in one float type. Its executables run one at a time.
type Backend[T kernel.Float] interface {
	passes.Target       // which views each kernel accepts
	workspace.Allocator // buffers

	// Compile binds each instruction of code that has been laid out, and does not change the code.
	//
	// The slots are the caller's memory, by their indices. The caller may point any of them
	// elsewhere between runs, and finds the results in them when a run returns.
	Compile(code *ir.Code, slots [][]T, host Host[T]) (Executable, error)
}

// An Executable is compiled code.
type Executable interface {
	// Use gives the code its working memory, of at least Code.Memory elements, or with nil takes that away.
	Use(workspace.Buffer)
	// Run runs a phase, with the random draws of a seed.
	Run(phase ir.Phase, seed uint64) error
}

// A Queued is an Executable on a device with memory of its own, where a slot may be too. Its Run only queues the work.
type Queued interface {
	// Wait returns once the results of all earlier runs are in those slots that are in the host's memory.
	// Of each, it fills as much as the slot held at its run.
	Wait() error
	// Memory returns the elements of working memory that it needs, in place of Code.Memory.
	Memory() int
	// Fallbacks names the instructions that run on the host for want of a kernel.
	Fallbacks() []string
}

// A Host binds the instructions that have no kernel, because they call a user's code or touch a boxed value.
type Host[T kernel.Float] func(v *ir.Value, access Access[T]) func() error

// Access returns a function that yields the elements of a dense view, in the host's memory, while an instruction runs there.
type Access[T kernel.Float] func(ir.View) func() []T

// A Device has a back end for each float type.
type Device struct {
	Float32 Backend[float32]
	Float64 Backend[float64]
	Queue   *device.Queue // nil for the CPU
}

// Remote reports whether the device has memory of its own. Its executables are then Queued.
func (d Device) Remote() bool { return d.Queue != nil }

// For returns a device's back end for T.
func For[T kernel.Float](d Device) Backend[T] {
	if b, ok := d.Float32.(Backend[T]); ok {
		return b
	}
	return d.Float64.(Backend[T])
}
