//go:build static

package main

import "errors"

func joinWorld() (world, error) {
	return nil, errors.New("this basin was built with the tag static, which leaves MPI out")
}
