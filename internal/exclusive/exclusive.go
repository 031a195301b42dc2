// Package exclusive turns away a second goroutine, where it would get a wrong number.
package exclusive

import (
	"errors"
	"sync/atomic"
)

// ErrBusy is the error of the goroutine that came second.
var ErrBusy = errors.New("another goroutine is using it; give each goroutine its own, or take turns under a mutex")

// A Guard admits one caller at a time, and never waits. Its zero value is open.
//
//	if err := g.Enter(); err != nil {
//		return err
//	}
//	defer g.Leave()
type Guard struct {
	busy uint32 // not an atomic.Bool, as go vet would then forbid users to copy a solver's settings
}

// Enter returns ErrBusy if a caller has entered and not left.
func (g *Guard) Enter() error {
	if !atomic.CompareAndSwapUint32(&g.busy, 0, 1) {
		return ErrBusy
	}
	return nil
}

// Leave follows an Enter that returned nil.
func (g *Guard) Leave() { atomic.StoreUint32(&g.busy, 0) }

// ErrShared is the error of a Latch that two goroutines have entered at once.
var ErrShared = errors.New("two goroutines have used it at once, so its results can no longer be trusted; give each goroutine its own")

// A Latch is a Guard that stays shut after two callers have met. It is for a type whose calls
// build on each other, or whose results outlast a call, so that taking turns is not enough.
type Latch struct {
	Off   bool // it admits everyone, as a guard further out keeps them apart
	state atomic.Uint32
}

const (
	open = iota
	entered
	shut
)

// Enter returns ErrShared if a caller has entered and not left, and from then on.
func (l *Latch) Enter() error {
	if !l.Off && !l.state.CompareAndSwap(open, entered) {
		l.state.Store(shut)
		return ErrShared
	}
	return nil
}

// Leave follows an Enter that returned nil.
func (l *Latch) Leave() {
	if !l.Off {
		l.state.CompareAndSwap(entered, open)
	}
}
