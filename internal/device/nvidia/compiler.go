//go:build linux && (amd64 || arm64)

package nvidia

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/basinopt/basin/internal/replace"
)

// cacheVariable names the folder for compiled kernels.
const cacheVariable = "BASIN_CUDA_CACHE"

// A compiler turns CUDA C into a cubin for one architecture.
type compiler struct {
	nvrtc    nvrtcAPI
	options  []string
	identity string // all that a cubin depends on but its source
	cache    string // empty if there is nowhere to keep one
}

// newCompiler loads NVRTC for a card's compute capability, such as 86.
func newCompiler(driver int, capability int32) (*compiler, error) {
	c := &compiler{cache: os.Getenv(cacheVariable)}
	path, err := nvrtcLibrary.load(&c.nvrtc, driver)
	if err != nil {
		return nil, err
	}
	var major, minor, count int32
	if err := c.check(max(c.nvrtc.Version(&major, &minor), c.nvrtc.ArchCount(&count))); err != nil {
		return nil, err
	}
	archs := make([]int32, count+1)
	if err := c.check(c.nvrtc.Archs(&archs[0])); err != nil {
		return nil, err
	}
	// A cubin runs on its own architecture, and on the later ones of the same major version.
	archs = slices.DeleteFunc(archs, func(arch int32) bool { return arch/10 != capability/10 || arch > capability })
	if len(archs) == 0 {
		return nil, fmt.Errorf("NVRTC %d.%d, from %s, does not know a card of compute capability %d.%d; install a later one",
			major, minor, path, capability/10, capability%10)
	}
	// Left to fuse multiplications, the compiler could round one value in two ways, and noise unlike the CPU.
	c.options = []string{fmt.Sprint("--gpu-architecture=sm_", slices.Max(archs)), "--std=c++17", "--fmad=false"}
	c.identity = fmt.Sprintln(path, major, minor, c.options)
	if home, err := os.UserCacheDir(); err == nil && c.cache == "" {
		c.cache = filepath.Join(home, "basin", "cuda")
	}
	return c, nil
}

func (c *compiler) check(status int32) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("NVRTC: %s", c.nvrtc.ErrorString(status))
}

// cubin compiles a source, unless the cache has it. A file there starts with the hash of
// the rest, since the driver takes no length and would read past the end of a damaged one.
func (c *compiler) cubin(source string) ([]byte, error) {
	if c.cache == "" {
		return c.compile(source)
	}
	path := filepath.Join(c.cache, fmt.Sprintf("%x.cubin", sha256.Sum256([]byte(c.identity+source))))
	if kept, err := os.ReadFile(path); err == nil && len(kept) > sha256.Size && sha256.Sum256(kept[sha256.Size:]) == [sha256.Size]byte(kept) {
		return bytes.Clone(kept[sha256.Size:]), nil
	}
	cubin, err := c.compile(source)
	if sum := sha256.Sum256(cubin); err == nil && os.MkdirAll(c.cache, 0o700) == nil {
		_ = replace.File(path, append(sum[:], cubin...)) // a cache that cannot be written only costs time
	}
	return cubin, err
}

func (c *compiler) compile(source string) ([]byte, error) {
	var program uintptr
	if err := c.check(c.nvrtc.Create(&program, source, "basin.cu", 0, nil, nil)); err != nil {
		return nil, err
	}
	defer c.nvrtc.Destroy(&program)
	options := make([]*byte, len(c.options))
	for i, option := range c.options {
		options[i] = &[]byte(option + "\x00")[0]
	}
	fetch := func(size func(uintptr, *uint64) int32, get func(uintptr, *byte) int32) ([]byte, error) {
		var n uint64
		if err := c.check(size(program, &n)); err != nil {
			return nil, err
		}
		data := make([]byte, n+1)
		return data[:n], c.check(get(program, &data[0]))
	}
	if err := c.check(c.nvrtc.Compile(program, int32(len(options)), &options[0])); err != nil {
		log, _ := fetch(c.nvrtc.LogSize, c.nvrtc.Log)
		return nil, fmt.Errorf("%w\n%s", err, unix.ByteSliceToString(log))
	}
	return fetch(c.nvrtc.CubinSize, c.nvrtc.Cubin)
}
