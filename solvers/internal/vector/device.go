package vector

import (
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// A Device does one solver's arithmetic on a GPU. A nil *Device is the CPU.
//
// Operations only queue their work, and those that return a number wait for it. So that formulas need no
// checks, a failure panics, and the solver's entry points turn that into an error with [Recover].
type Device[T Float] struct {
	queue   *device.Queue
	kernels []*device.Kernel

	scratch              *device.Buffer
	parts, results, norm []float64 // in scratch
	reading              bool      // results are on their way
}

const (
	mostParts   = 1024 // of one sum; that many blocks fill a card
	mostResults = 256  // of one launch
)

// NewDevice returns nil if q is.
func NewDevice[T Float](q *device.Queue) *Device[T] {
	if q == nil {
		return nil
	}
	d := &Device[T]{queue: q}
	var err error
	d.kernels, err = q.Compile(sources[T]()...)
	must(err)
	const parts = 2 * projected * mostParts
	d.scratch, err = q.Allocate(8 * (parts + mostResults + 1))
	must(err)
	all := device.Elements[float64](d.scratch.Data)
	d.parts, d.results, d.norm = all[:parts], all[parts:][:mostResults], all[parts+mostResults:]
	return d
}

// An AnyDevice holds a *Device of either precision, for code that is not generic. Its zero value is the CPU.
type AnyDevice interface{ Wait() }

// Pick returns the device that d holds.
func Pick[T Float](d AnyDevice) *Device[T] {
	held, _ := d.(*Device[T])
	return held
}

type failure struct{ err error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Recover is deferred, and sets *err to a device's failure.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.err
	default:
		panic(cause)
	}
}

// Wait finishes what the methods that end in To have begun.
func (d *Device[T]) Wait() {
	if d != nil && d.reading {
		d.reading = false
		must(d.queue.Wait())
	}
}

func (d *Device[T]) read(host, x []byte) {
	d.queue.Read(host, x)
	d.reading = true
}

// An allocation is shared by the vectors in one piece of a device's memory.
type allocation[T Float] struct {
	*Device[T]
	buffer *device.Buffer // which is freed once no vector holds it; nil if the memory is another's
}

// New returns n zeros on a device.
func New[T Float](d *Device[T], n int) Vector[T] {
	switch {
	case n == 0:
		return Vector[T]{}
	case d == nil:
		return Of(kernel.Allocate[T](n))
	}
	buffer, err := d.queue.Allocate(n * device.SizeOf[T]())
	must(err)
	v := Vector[T]{device.Elements[T](buffer.Data), &allocation[T]{d, buffer}}
	v.Zero()
	return v
}

// Over returns the vector over memory that is on the device already.
func (d *Device[T]) Over(memory []T) Vector[T] { return Vector[T]{memory, &allocation[T]{Device: d}} }

// Over returns the vector over a slice of v's Memory.
func (v Vector[T]) Over(memory []T) Vector[T] { return Vector[T]{memory, v.device} }

// Resize returns n elements of any value on a device, in v's memory if there is room.
func (v Vector[T]) Resize(d *Device[T], n int) Vector[T] {
	if cap(v.data) < n {
		return New(d, n)
	}
	return v.Slice(0, n)
}

// To returns v, which is on the CPU, or a copy of it if d is another device.
func (v Vector[T]) To(d *Device[T]) Vector[T] {
	if d == nil {
		return v
	}
	moved := New(d, v.Len())
	moved.Write(v.data)
	return moved
}

// OnCPU reports whether the elements are in the host's memory.
func (v Vector[T]) OnCPU() bool { return v.device == nil }

// Memory returns the vector's slice, wherever that is. An Objective on the same device takes it.
func (v Vector[T]) Memory() []T { return v.data }

// Host returns the elements of a vector that is known to be on the CPU.
func (v Vector[T]) Host() []T {
	if v.device != nil {
		panic("basin: a vector on a device was taken for one on the CPU")
	}
	return v.data
}

// Elements returns the vector's own on the CPU, and otherwise a copy in buffer's memory.
func (v Vector[T]) Elements(buffer *[]T) []T {
	if v.device == nil {
		return v.data
	}
	if cap(*buffer) < v.Len() {
		*buffer = make([]T, v.Len())
	}
	*buffer = (*buffer)[:v.Len()]
	v.device.read(device.Bytes(*buffer), device.Bytes(v.data))
	v.device.Wait()
	return *buffer
}

// Write sets v from host.
func (v Vector[T]) Write(host []T) {
	if v.device != nil {
		v.device.queue.Write(device.Bytes(v.data), device.Bytes(host))
	} else {
		copy(v.data, host)
	}
}

// at returns the address of an operand of n elements, or 0 if it is empty.
func (v Vector[T]) at(n int) uint64 {
	if v.Len() == 0 {
		return 0
	}
	return device.Address(v.data[:n])
}

// each launches a thread for each of n elements. The kernel's first parameters are dst and n.
func (d *Device[T]) each(kernel int, dst []T, n int, values []byte, args ...uint64) {
	d.queue.LaunchWith(d.kernels[kernel], device.Blocks(n), values, append([]uint64{device.Address(dst), uint64(n)}, args...)...)
}

// elementwise launches a kernel that takes the operands' addresses and then the constants.
func (v Vector[T]) elementwise(kernel int, operands []Vector[T], constants ...T) {
	var args []uint64
	for _, x := range operands {
		args = append(args, x.at(v.Len()))
	}
	v.device.each(kernel, v.data, v.Len(), device.Bytes(constants), args...)
}

func word(flag bool) uint64 {
	if flag {
		return 1
	}
	return 0
}

// The rest of this file keeps the launches out of the methods that the CPU's smallest steps run through.

func (v Vector[T]) unary(kernel int, x Vector[T]) { v.elementwise(kernel, []Vector[T]{x}) }

func (v Vector[T]) scale(a T, x Vector[T]) { v.elementwise(scaleKernel, []Vector[T]{x}, a) }

func (v Vector[T]) mix(a T, x Vector[T], b T, y Vector[T]) {
	v.elementwise(mixKernel, []Vector[T]{x, y}, a, b)
}

func (v Vector[T]) momentum(velocity, g Vector[T], s MomentumStep[T]) {
	n, constants := v.Len(), []T{s.Rate, s.Momentum, s.Decay, s.GradScale}
	v.device.each(momentumKernel, v.data, n, device.Bytes(constants), velocity.at(n), g.at(n), word(s.Nesterov))
}

func (v Vector[T]) adam(mean, square, g Vector[T], s AdamStep[T]) {
	v.elementwise(adamKernel, []Vector[T]{mean, square, g}, s.Rate, s.Beta1, s.Beta2, s.InvSqrtBias2, s.Epsilon, s.Decay, s.Shrink, s.GradScale)
}

func (v Vector[T]) copyMatrix(d Strides, x Vector[T], s Strides, rows, cols int) {
	v.device.each(copyMatrixKernel, v.data, rows*cols, nil, x.at(1), uint64(cols), uint64(d.Row), uint64(d.Col), uint64(s.Row), uint64(s.Col))
}

func (p *Product[T]) multiply(c, a, b Vector[T]) {
	planned := p.planned
	planned.C.Address, planned.A.Address, planned.B.Address = c.at(planned.M*planned.N), a.at(1), b.at(1)
	c.device.queue.Multiply(planned)
}
