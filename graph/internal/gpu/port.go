package gpu

import (
	"bytes"
	"errors"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// A port is where kernels find the value of a slot: in the slot itself if that is on the device, in
// a resident twin if it has one, and otherwise in a copy.
type port[T kernel.Float] struct {
	value   *ir.Value
	slot    *[]T
	address uint64

	// An input, such as a bias that is not tuned, is taken to be steady until it changes. A user may edit
	// it at any time, so each run compares it. Comparing is cheaper than copying, and programs share the copy.
	steady  *device.Shared
	changes bool
	mirror  *device.Buffer
}

// inPlace points a port at its slot, if that is on the device.
func (p *executable[T]) inPlace(at *port[T]) bool {
	at.address = device.Address(*at.slot)
	return p.queue.Holds(at.address)
}

func (p *executable[T]) connectInput(in *port[T]) (err error) {
	if p.inPlace(in) {
		return nil
	}
	if twin := p.queue.Twin(in.address); twin != 0 {
		in.address, in.steady = twin, nil
		return nil
	}
	host := (*in.slot)[:in.value.Size()]
	if in.steady != nil && !bytes.Equal(in.steady.Host, device.Bytes(host)) {
		in.steady, in.changes = nil, true
	}
	if in.changes {
		if err = p.mirror(in); err == nil {
			p.write(in.address, host)
		}
		return err
	}
	if in.steady == nil {
		if in.steady, err = steadyCopy(p.queue, device.Bytes(host)); err != nil {
			return err
		}
	}
	in.address = device.Address(in.steady.Data)
	return nil
}

func steadyCopy(q *device.Queue, host []byte) (*device.Shared, error) {
	current := func(s *device.Shared) bool { return bytes.Equal(s.Host, host) }
	return q.Share(device.Address(host), current, func() (*device.Shared, error) {
		b, err := q.Allocate(len(host))
		if err != nil {
			return nil, err
		}
		q.Write(b.Data, host)
		return &device.Shared{Buffer: b, Host: bytes.Clone(host)}, nil
	})
}

func (p *executable[T]) connectOutput(out *port[T]) error {
	if !p.inPlace(out) {
		return p.mirror(out)
	}
	if out.value.Slot.Pitch != 0 { // which kernels ignore, or each weight's mirror would be as long as all
		return errors.New("the samples' gradients must go to the host's memory")
	}
	return nil
}

// fetch reads an output back, as far as its slot has room.
func (p *executable[T]) fetch(out *port[T]) {
	v, host := out.value, *out.slot
	if out.address == device.Address(host) {
		return
	}
	if v.Slot.Pitch == 0 {
		p.read(host[:min(len(host), v.Size())], out.address)
		return
	}
	width := v.Size() / v.Shape[0]
	for row := range v.Shape[0] {
		p.read(host[row*v.Slot.Pitch:][:width], out.address+bytesOf[T](row*width))
	}
}

// mirror points a port at memory that it keeps for as long as the program has its working memory.
func (p *executable[T]) mirror(at *port[T]) (err error) {
	if at.mirror == nil {
		if at.mirror, err = p.queue.Borrow(int(bytesOf[T](at.value.Size()))); err != nil {
			return err
		}
		p.borrowed = append(p.borrowed, at)
	}
	at.address = device.Address(at.mirror.Data)
	return nil
}

func (p *executable[T]) returnMirrors() {
	for _, at := range slices.Backward(p.borrowed) {
		at.mirror.Return()
		at.mirror = nil
	}
	p.borrowed = p.borrowed[:0]
}

func bytesOf[T kernel.Float](elements int) uint64 { return uint64(elements * device.SizeOf[T]()) }
