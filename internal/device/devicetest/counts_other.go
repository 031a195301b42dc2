//go:build !linux || !(amd64 || arm64)

package devicetest

import "testing"

func counts(t testing.TB) Counts {
	t.Skip("the stand-ins need Linux")
	return Counts{}
}
