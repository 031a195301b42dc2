//go:build !static

package main

import "github.com/basinopt/basin/train/mpi"

func joinWorld() (world, error) { return mpi.Join() }
