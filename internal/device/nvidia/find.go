//go:build linux && (amd64 || arm64)

package nvidia

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/ebitengine/purego"
)

// pathVariable lists folders to take the libraries from, in place of the usual ones.
const pathVariable = "BASIN_CUDA_PATH"

// systemFolders stands for wherever the system's loader looks.
const systemFolders = ""

// A library is one of CUDA's, which a user installs apart from the driver.
type library struct {
	title, stem string
	companion   string    // a pattern for what it loads in turn, which not every release finds beside itself
	wheels      [2]string // for CUDA 12 and 13
}

var (
	nvrtcLibrary  = library{"NVRTC", "libnvrtc", "libnvrtc-builtins.so.%d.*", [2]string{"nvidia-cuda-nvrtc-cu12", "'nvidia-cuda-nvrtc==13.*'"}}
	cublasLibrary = library{"cuBLAS", "libcublas", "libcublasLt.so.%d", [2]string{"nvidia-cublas-cu12", "'nvidia-cublas==13.*'"}}
)

// The major versions of CUDA that the binding has been compared with.
const oldestCUDA, newestCUDA = 12, 13

// load fills in api from the newest release that a driver for that version of CUDA can run, and returns its path.
func (l library) load(api any, driver int) (string, error) {
	newest, folders := min(driver, newestCUDA), libraryFolders()
	var failures error
	for major := newest; major >= oldestCUDA; major-- {
		for _, folder := range folders {
			path := filepath.Join(folder, fmt.Sprintf("%s.so.%d", l.stem, major))
			if folder != systemFolders {
				if _, err := os.Stat(path); err != nil {
					continue
				}
				companions, _ := filepath.Glob(filepath.Join(folder, fmt.Sprintf(l.companion, major)))
				for _, companion := range companions {
					_, _ = purego.Dlopen(companion, purego.RTLD_NOW|purego.RTLD_LOCAL) // the library will say if it is missing
				}
			}
			err := bind(api, path)
			if err == nil {
				return path, nil
			} else if folder != systemFolders {
				failures = errors.Join(failures, err)
			}
		}
	}
	return "", errors.Join(fmt.Errorf("found no %s (%s.so.%d); install it with `pip install %s` or with CUDA's toolkit, or name its folder in %s",
		l.title, l.stem, newest, l.wheels[newest-oldestCUDA], pathVariable), failures)
}

// libraryFolders lists where toolkits, conda and pip put the libraries.
func libraryFolders() []string {
	if folders := filepath.SplitList(os.Getenv(pathVariable)); len(folders) > 0 {
		return folders
	}
	prefixes := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	if python, err := exec.LookPath("python3"); err == nil {
		prefixes = append(prefixes, filepath.Dir(filepath.Dir(python)))
	}
	if home, err := os.UserHomeDir(); err == nil {
		prefixes = append(prefixes, filepath.Join(home, ".local"))
	}
	folders := []string{systemFolders}
	for _, prefix := range append(prefixes, "/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr/local") {
		for _, pattern := range []string{"lib64", "lib", "lib/python3*/*-packages/nvidia/*/lib"} {
			if filepath.IsAbs(prefix) {
				found, _ := filepath.Glob(filepath.Join(prefix, pattern))
				folders = append(folders, found...)
			}
		}
	}
	return folders
}

// loadDriver binds the library that comes with the kernel's driver, and starts it. It returns its major version of CUDA.
func loadDriver(cu *cudaAPI) (major int, err error) {
	for _, folder := range slices.Concat(filepath.SplitList(os.Getenv(pathVariable)), []string{systemFolders}) {
		if err = bind(cu, filepath.Join(folder, "libcuda.so.1")); err == nil {
			break
		}
	}
	if err != nil {
		return 0, fmt.Errorf("found no NVIDIA driver for CUDA 12 or later (%w); install release 525 or later, "+
			"and start a container with --gpus all", err)
	}
	var version int32
	if err := cu.check("asking for the driver's version", cu.Version(&version)); err != nil {
		return 0, err
	}
	if major = int(version / 1000); major < oldestCUDA {
		return 0, fmt.Errorf("the NVIDIA driver is for CUDA %d.%d; install release 525 or later, for CUDA 12", major, version%1000/10)
	}
	switch status := cu.Init(0); status {
	case 0:
		return major, nil
	case noDevice:
		return 0, errors.New("the NVIDIA driver finds no card; check nvidia-smi and CUDA_VISIBLE_DEVICES, and under Slurm ask for a GPU")
	default:
		return 0, fmt.Errorf("%w; check that nvidia-smi works", cu.check("starting the NVIDIA driver", status))
	}
}

// bind sets each field of the struct that api points to from a library, which stays loaded for good.
func bind(api any, path string) error {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return err
	}
	for field, function := range reflect.ValueOf(api).Elem().Fields() {
		symbol, err := purego.Dlsym(handle, field.Tag.Get("c"))
		if err != nil {
			return err
		}
		purego.RegisterFunc(function.Addr().Interface(), symbol)
	}
	return nil
}
