package device

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/basinopt/basin/internal/kernel"
)

// Threads is the number of threads in every block.
const Threads = 256

// Blocks returns the number of blocks that have at least so many threads.
func Blocks(threads int) int { return (threads + Threads - 1) / Threads }

// A Kernel is compiled, and loaded on one device.
type Kernel struct {
	name       string
	parameters int
	function   uintptr
}

//go:embed prelude.cuh
var prelude string

var signature = regexp.MustCompile(`(?m)^KERNEL (\w+)\(([^)]*)\)`)

// Typed puts before a kernel's source the definition of T as float or double.
func Typed[T kernel.Float](source string) string {
	if SizeOf[T]() == 4 {
		return "typedef float T;\n" + source
	}
	return "typedef double T;\n" + source
}

// Compile returns the kernel of each source. Those that the device lacks are compiled as one unit.
//
// A source is CUDA C that may use prelude.cuh, and has a namespace of its own. One of its lines starts
// "KERNEL name(parameters)". Each parameter is a pointer, an i64 or a u64.
func (q *Queue) Compile(sources ...string) ([]*Kernel, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.err != nil {
		return nil, q.err
	}
	missing := slices.DeleteFunc(slices.Clone(sources), func(source string) bool { return q.kernels[source] != nil })
	slices.Sort(missing)
	if missing = slices.Compact(missing); len(missing) > 0 {
		if err := q.load(missing); err != nil {
			return nil, err
		}
	}
	kernels := make([]*Kernel, len(sources))
	for i, source := range sources {
		kernels[i] = q.kernels[source]
	}
	return kernels, nil
}

func (q *Queue) load(sources []string) error {
	var unit strings.Builder
	unit.WriteString(prelude)
	names, parameters := make([]string, len(sources)), make([]int, len(sources))
	for i, source := range sources {
		found := signature.FindAllStringSubmatch(source, -1)
		if len(found) != 1 {
			return fmt.Errorf("a source has %d kernels, want one:\n%s", len(found), source)
		}
		sum := sha256.Sum256([]byte(source))
		names[i], parameters[i] = fmt.Sprintf("%s_%x", found[0][1], sum[:6]), strings.Count(found[0][2], ",")+1
		fmt.Fprintf(&unit, "\nnamespace of_%s {\n%s\n}\n", names[i], signature.ReplaceAllString(source, "KERNEL "+names[i]+"($2)"))
	}
	return q.thread.do(func() error {
		functions, err := q.driver.Load(unit.String(), names)
		for i, function := range functions {
			q.kernels[sources[i]] = &Kernel{names[i], parameters[i], function}
		}
		return err
	})
}
