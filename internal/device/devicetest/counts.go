//go:build linux && (amd64 || arm64)

package devicetest

import (
	"path/filepath"
	"testing"

	"github.com/ebitengine/purego"
)

func counts(t testing.TB) (c Counts) {
	folder, _ := install()
	library, err := purego.Dlopen(filepath.Join(folder, "standin.so"), purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		t.Fatal(err)
	}
	var read func(*Counts)
	purego.RegisterLibFunc(&read, library, "standin_counts")
	read(&c)
	return c
}
