//go:build !linux || !(amd64 || arm64)

package nvidia

import (
	"errors"

	"github.com/basinopt/basin/internal/device"
)

var errPlatform = errors.New("basin runs on a GPU only under Linux on amd64 or arm64; on Windows, use WSL 2")

// Cards fails on this platform.
func Cards() (int, error) { return 0, errPlatform }

// Open fails on this platform.
func Open(Options) (device.Driver, error) { return nil, errPlatform }
