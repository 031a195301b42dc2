package graph

import "github.com/basinopt/basin/internal/device"

// A Device is a GPU, from package graph/cuda. A nil *Device is the CPU.
type Device = device.Device
