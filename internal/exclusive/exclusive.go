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
