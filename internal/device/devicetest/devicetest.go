// Package devicetest gives tests a GPU, if BASIN_TEST_GPU asks for one.
//
// With "card" it is a real one. With "emulated", stand-ins for NVIDIA's libraries take the binding's calls, and run
// the kernels' source through g++. If BASIN_TEST_CUDA names a folder with CUDA's include and lib in it, the real
// NVRTC must then compile every kernel too.
package devicetest

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/device/nvidia"
)

// Need skips a test unless there is a GPU to test on. This process and its children then find it as a user's would.
func Need(t testing.TB) {
	t.Helper()
	switch mode := os.Getenv("BASIN_TEST_GPU"); mode {
	case "":
		t.Skip("needs BASIN_TEST_GPU=emulated and g++, or BASIN_TEST_GPU=card")
	case "emulated":
		if _, err := install(); err != nil {
			t.Fatal(err)
		}
	case "card":
	default:
		t.Fatalf("BASIN_TEST_GPU is %q, want emulated or card", mode)
	}
}

// NeedEmulated is Need for a test that only the stand-ins can serve. They read STANDIN_CARDS, STANDIN_MEMORY (bytes),
// STANDIN_CAPABILITY (such as 86) and STANDIN_VERSION (such as 12040) at each call.
func NeedEmulated(t testing.TB) {
	t.Helper()
	if Need(t); !Emulated() {
		t.Skip("needs BASIN_TEST_GPU=emulated")
	}
}

// Emulated reports whether the tests' GPU is.
func Emulated() bool { return os.Getenv("BASIN_TEST_GPU") == "emulated" }

// Open is Need, and returns a device that is closed when the test ends.
func Open(t testing.TB) *device.Device {
	t.Helper()
	Need(t)
	d, err := device.Open(func() (device.Driver, error) { return nvidia.Open(nvidia.Options{}) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// Counts are of what the stand-ins have done in this process.
type Counts struct {
	Calls                int64 // of the driver and of cuBLAS
	Launches             int64 // kernels and products that have run
	Replays              int64 // of graphs
	Uploaded, Downloaded int64 // bytes
	Allocated            int64 // bytes, less those freed
}

// Count returns what some work adds to the counts. No test may run beside it.
func Count(t testing.TB, work func()) Counts {
	t.Helper()
	NeedEmulated(t)
	a := counts(t)
	work()
	b := counts(t)
	return Counts{b.Calls - a.Calls, b.Launches - a.Launches, b.Replays - a.Replays, b.Uploaded - a.Uploaded, b.Downloaded - a.Downloaded, b.Allocated - a.Allocated}
}

//go:embed standin
var sources embed.FS

// install builds the stand-ins, unless an earlier run has, and points the binding at them. It returns their folder.
var install = sync.OnceValues(func() (string, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return "", errors.New("the stand-ins need Linux on amd64, whose calling convention they rely on")
	}
	nvrtc := ""
	if toolkit := os.Getenv("BASIN_TEST_CUDA"); toolkit != "" {
		found, _ := filepath.Glob(filepath.Join(toolkit, "lib*", "libnvrtc.so.1[0-9]"))
		if len(found) == 0 {
			return "", fmt.Errorf("BASIN_TEST_CUDA is %s, whose lib has no libnvrtc.so", toolkit)
		}
		nvrtc = found[0]
	}
	files, _ := fs.Sub(sources, "standin")
	names, _ := fs.Glob(files, "*")
	hash := sha256.New()
	for _, name := range names {
		text, _ := fs.ReadFile(files, name)
		hash.Write(text)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "basin-test", fmt.Sprintf("standin-%x", hash.Sum(nil)[:8]))
	if err := build(folder, files); err != nil {
		return "", err
	}
	// What one NVRTC has accepted says nothing of another, so each has its own cache.
	cubins := filepath.Join(folder, fmt.Sprintf("cubins-%x", sha256.Sum256([]byte(nvrtc)))[:20])
	return folder, errors.Join(os.Setenv("BASIN_CUDA_PATH", folder), os.Setenv("BASIN_CUDA_CACHE", cubins), os.Setenv("STANDIN_NVRTC", nvrtc))
})

func build(folder string, files fs.FS) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	partial := fmt.Sprint(folder, ".", os.Getpid())
	defer os.RemoveAll(partial)
	if err := os.CopyFS(partial, files); err != nil {
		return err
	}
	// Fortified, longjmp would refuse to change stacks.
	command := exec.Command("g++", "-std=c++17", "-O1", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-soname,standin.so",
		"-o", "standin.so", "standin.cc", "-ldl", "-lm", "-pthread")
	command.Dir = partial
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("g++: %w\n%s", err, output)
	}
	for _, name := range []string{"libcuda.so.1", "libnvrtc.so.12", "libnvrtc.so.13", "libcublas.so.12", "libcublas.so.13"} {
		if err := os.Symlink("standin.so", filepath.Join(partial, name)); err != nil {
			return err
		}
	}
	if err := os.Rename(partial, folder); err != nil && !errors.Is(err, fs.ErrExist) { // another test may have been faster
		return err
	}
	return nil
}
