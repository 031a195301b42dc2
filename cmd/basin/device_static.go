//go:build static

package main

import (
	"errors"

	"github.com/basinopt/basin/graph"
)

func openGPU(deviceChoice, int, bool) (*graph.Device, error) {
	return nil, errors.New("this basin was built with the tag static, which leaves CUDA out")
}
