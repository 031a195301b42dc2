package cuda_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/basinopt/basin/graph/cuda"
	"github.com/basinopt/basin/internal/device/devicetest"
)

func wantError(t *testing.T, words string, opts ...cuda.Option) {
	t.Helper()
	d, err := cuda.Open(opts...)
	if err == nil || d != nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v and the error %v, want one with %q", d, err, words)
	}
}

func TestNoDriver(t *testing.T) {
	if _, err := cuda.Cards(); runtime.GOOS != "linux" || err == nil || !strings.Contains(err.Error(), "libcuda.so.1") {
		t.Skip("needs Linux with no NVIDIA driver")
	}
	wantError(t, "install release 525 or later")
}

func TestOpenSaysWhatToChange(t *testing.T) {
	devicetest.NeedEmulated(t)
	for words, setting := range map[string][2]string{
		"driver is for CUDA 11.8; install release 525": {"STANDIN_VERSION", "11080"},
		"finds no card":                         {"STANDIN_CARDS", "0"},
		"capability 7.5; use a card of 8.0":     {"STANDIN_CAPABILITY", "75"},
		"capability 12.0; install a later one":  {"STANDIN_CAPABILITY", "120"},
		"too little memory for an allocation; ": {"STANDIN_MEMORY", "1000000"},
	} {
		t.Run(setting[0], func(t *testing.T) {
			t.Setenv(setting[0], setting[1])
			wantError(t, words)
		})
	}
	wantError(t, "no card 2; the driver shows 2", cuda.Card(2))
}

func TestOpenFindsLibrariesThatTheDriverCanRun(t *testing.T) {
	devicetest.NeedEmulated(t)
	standIn, folder := filepath.Join(os.Getenv("BASIN_CUDA_PATH"), "standin.so"), t.TempDir()
	install := func(name string) {
		if err := os.Symlink(standIn, filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("BASIN_CUDA_PATH", folder)
	t.Setenv("STANDIN_VERSION", "12040")
	t.Setenv("STANDIN_CAPABILITY", "87") // which runs the code of 8.6
	install("libcuda.so.1")
	install("libnvrtc.so.13")
	wantError(t, "pip install nvidia-cuda-nvrtc-cu12")
	t.Setenv("STANDIN_VERSION", "13000")
	wantError(t, "pip install 'nvidia-cublas==13.*'")
	install("libcublas.so.12")
	d, err := cuda.Open(cuda.Card(1))
	if err != nil || d.String() != "emulated card 1" || d.Close() != nil {
		t.Errorf("got %v and %v", d, err)
	}
}
