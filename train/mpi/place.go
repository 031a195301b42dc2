package mpi

import (
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"slices"
)

// A place is a rank's among those on its machine.
type place struct {
	localRank int
	sharers   int // the ranks that may run on the same cores, this one included
}

// LocalRank numbers the ranks on this machine from 0, for instance to give each its own GPU.
func (w *World) LocalRank() int { return w.place.localRank }

// Cores returns this rank's share of the cores that it may run on. Ranks that each took all would slow each other down.
func (w *World) Cores() int { return max(1, runtime.GOMAXPROCS(0)/w.place.sharers) }

func (w *World) locate() error {
	host, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("mpi: %w", err)
	}
	machine, cores := sha256.Sum256([]byte(host)), sha256.Sum256([]byte(affinity()))
	own := slices.Concat(machine[:], cores[:])
	all := make([]byte, len(own)*w.size)
	if err := w.AllGather(all, own); err != nil {
		return err
	}
	for rank, other := range slices.Collect(slices.Chunk(all, len(own))) {
		if rank < w.rank && slices.Equal(other[:len(machine)], machine[:]) {
			w.place.localRank++
		}
		if slices.Equal(other, own) {
			w.place.sharers++
		}
	}
	return nil
}
