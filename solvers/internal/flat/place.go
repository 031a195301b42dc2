package flat

import (
	"errors"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// A Place says where a solver works. Its zero value is the CPU.
type Place struct {
	Device *device.Device // that evaluates a Loss
	State  *device.Queue  // that has the state and the weights: the Device's, or nil if they stay on the CPU
	Keeps  bool           // the weights stay there from step to step

	weights *device.Resident // held for a step or, if it Keeps them, until Sync
	shared  bool             // they were there already, so another brings them back
	ahead   bool             // a step has succeeded since they were copied
}

// hold makes the device's copy of the weights the one that counts.
func (p *Place) hold(pieces [][]byte) (err error) {
	if p.weights != nil && p.weights.Is(pieces) {
		return nil
	}
	if err := p.Sync(); err != nil { // Let has replaced a tensor
		return err
	}
	p.weights, p.shared, err = p.State.Keep(pieces)
	return err
}

// End ends a step that failed with err, or succeeded, and gives the caller the new weights unless it Keeps them.
func (p *Place) End(err error) error {
	if p.weights == nil {
		return err
	}
	if err == nil {
		err, p.ahead = p.State.Err(), true
		p.weights.Used.Store(false)
	}
	if p.Keeps && p.ahead && !p.shared {
		return err
	}
	if failure := p.Sync(); failure != nil {
		return failure
	}
	return err
}

// Sync gives the caller the weights, and leaves the next step to copy them again.
func (p *Place) Sync() (err error) {
	if p.weights == nil {
		return nil
	}
	if p.ahead && !p.shared {
		err = p.weights.Fetch()
	}
	p.weights.Release()
	p.weights, p.ahead = nil, false
	return err
}

// remote is what Weights have only on a GPU, where they lie in one flat vector.
type remote[T vector.Float] struct {
	Place    *Place
	whole    []Part[T] // that vector, as one part
	lent     bool      // it is a wrapper's
	pieces   [][]byte
	gradient vector.Vector[T] // a copy of the caller's
}

// Use selects the place, before the first Bind or the reading of a checkpoint.
func (w *Weights[T]) Use(p *Place) { w.Place = p }

// open readies any GPU, at the first of those.
func (w *Weights[T]) open() {
	if w.Device == nil && w.Place != nil {
		w.Device = vector.NewDevice[T](w.Place.State)
	}
}

// runs returns the fewest parts that cover the weights.
func (w *Weights[T]) runs() []Part[T] {
	if w.whole != nil {
		return w.whole
	}
	return w.Parts
}

// Whole returns all the weights, which must be on a GPU.
func (w *Weights[T]) Whole() vector.Vector[T] { return w.whole[0].Data }

// upload points the parts at the GPU's copy.
func (w *Weights[T]) upload() error {
	var whole []T
	s, wrapped := w.Parts[0].Weight.(*standIn[T])
	switch w.lent = wrapped && s.point.Len() > 0; {
	case w.lent:
		whole = s.point.Memory()
	case wrapped && w.Place.Keeps:
		return errors.New("a Base cannot keep the weights on a GPU; call KeepOn of the solver that holds it")
	default:
		w.pieces = w.pieces[:0]
		for i := range w.Parts {
			w.pieces = append(w.pieces, device.Bytes(w.Parts[i].Memory))
		}
		if err := w.Place.hold(w.pieces); err != nil {
			return err
		}
		whole = device.Elements[T](w.Place.weights.Data)
	}
	w.whole = append(w.whole[:0], Part[T]{Data: w.Device.Over(whole)})
	for i := range w.Parts {
		w.Parts[i].Data = w.Parts[i].Of(w.Whole())
	}
	return nil
}

// A remoteWeight may have its gradient on the solver's device already, as those of package train do.
type remoteWeight[T vector.Float] interface {
	// DeviceGradient returns the gradient of the whole list, or nil, and this weight's Lookup.
	DeviceGradient() (flat []T, width int, rows []int)
}

var errStale = errors.New("the solver keeps the weights on the GPU, but no machine has read them there since the last step, " +
	"so the gradient is of older ones; make the machine with graph.On, or call On in place of KeepOn")

// DeviceGradient returns the gradients that the caller gave as a flat vector on the GPU, and sets each part's Lookup.
func (w *Weights[T]) DeviceGradient() (vector.Vector[T], error) {
	var given []T
	for i := range w.Parts {
		p := &w.Parts[i]
		if r, ok := p.Weight.(remoteWeight[T]); ok {
			var rows []int
			given, p.Width, rows = r.DeviceGradient()
			p.Rows = append(p.Rows[:0], rows...)
		}
	}
	if given != nil {
		return w.Device.Over(given[:w.Dim]), nil
	}
	if w.Place.ahead && !w.Place.weights.Used.Load() {
		return vector.Vector[T]{}, errStale
	}
	w.gradient = w.Vector(w.gradient)
	for i := range w.Parts {
		host, err := w.Parts[i].Gradient()
		if err != nil {
			return vector.Vector[T]{}, err
		}
		w.Parts[i].Of(w.gradient).Write(host)
	}
	return w.gradient, nil
}
