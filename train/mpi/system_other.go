//go:build !linux || !(amd64 || arm64)

package mpi

import "errors"

func keepingSignals(func() error) error {
	return errors.New("mpi: basin uses MPI only on Linux, on amd64 and arm64")
}

func (*library) load() error { return errors.ErrUnsupported }
func affinity() string       { return "" }
func yield()                 {}
