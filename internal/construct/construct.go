// Package construct lets goroutines build separate Gorgonia graphs at once.
//
// Gorgonia's graphs share some unguarded state while they are built: Rectify,
// Conv2d and MaxPool2D number their groups from one counter, and its common
// constants cache their hash on first use. The lock here is global because that
// state is.
package construct

import "sync"

var lock sync.Mutex

// Alone calls add, which adds nodes to a graph, while no other call of Alone runs.
func Alone[R any](add func() (R, error)) (R, error) {
	lock.Lock()
	defer lock.Unlock()
	return add()
}
