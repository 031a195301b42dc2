//go:build linux && (amd64 || arm64)

package nvidia

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/basinopt/basin/internal/device"
)

// leastCapability is that of Ampere, the first cards to multiply bfloat16.
const leastCapability = 80

// A driver is a stream in a card's primary context, which other libraries in the process share.
type driver struct {
	cu       cudaAPI
	compiler *compiler
	blas
	name   string
	stream uintptr
	undo   []func() int32 // what Close does, from the last on
}

// check turns the driver's status into an error.
func (cu *cudaAPI) check(doing string, status int32) error {
	switch status {
	case 0:
		return nil
	case outOfMemory:
		return fmt.Errorf("%w for %s; stop what else runs on the card, or use a smaller batch or model", device.ErrFull, doing)
	}
	var text *byte
	cu.ErrorString(status, &text) // which leaves nil for a status that it does not know
	return fmt.Errorf("%s: %s (CUDA error %d)", doing, unix.BytePtrToString(text), status)
}

// Cards returns the number of cards that the process may use.
func Cards() (int, error) {
	var cu cudaAPI
	if _, err := loadDriver(&cu); err != nil {
		return 0, err
	}
	return cu.cards()
}

func (cu *cudaAPI) cards() (int, error) {
	var count int32
	err := cu.check("counting the cards", cu.DeviceCount(&count))
	return int(count), err
}

// Open makes a card's context current on this thread, which must be locked, and must make all later calls.
func Open(o Options) (device.Driver, error) {
	d := new(driver)
	if err := d.open(o); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *driver) open(o Options) error {
	version, err := loadDriver(&d.cu)
	if err != nil {
		return err
	}
	card, capability, err := d.choose(o.Card)
	if err != nil {
		return err
	}
	if d.compiler, err = newCompiler(version, capability); err != nil {
		return err
	}
	if _, err := cublasLibrary.load(&d.cublas, version); err != nil {
		return err
	}
	var context uintptr
	if err := d.cu.check("making a context", d.cu.RetainContext(&context, card)); err != nil {
		return err
	}
	d.atClose(func() int32 { return d.cu.ReleaseContext(card) })
	if err := d.cu.check("entering the context", d.cu.SetContext(context)); err != nil {
		return err
	}
	d.atClose(func() int32 { return d.cu.SetContext(0) })
	if err := d.cu.check("making a stream", d.cu.CreateStream(&d.stream, nonBlocking)); err != nil {
		return err
	}
	d.atClose(func() int32 { return d.cu.DestroyStream(d.stream) })
	return d.openBLAS(o.TF32)
}

// choose finds a card, and its compute capability.
func (d *driver) choose(ordinal int) (card, capability int32, err error) {
	if count, err := d.cu.cards(); err != nil {
		return 0, 0, err
	} else if ordinal < 0 || ordinal >= count {
		return 0, 0, fmt.Errorf("there is no card %d; the driver shows %d, numbered from 0", ordinal, count)
	}
	if err := d.cu.check("finding the card", d.cu.Device(&card, int32(ordinal))); err != nil {
		return 0, 0, err
	}
	var major, minor int32
	name := make([]byte, 256)
	status := max(d.cu.DeviceName(&name[0], int32(len(name)), card), d.cu.Attribute(&major, capabilityMajor, card), d.cu.Attribute(&minor, capabilityMinor, card))
	if err := d.cu.check("asking about the card", status); err != nil {
		return 0, 0, err
	}
	if d.name, capability = unix.ByteSliceToString(name), 10*major+minor; capability < leastCapability {
		return 0, 0, fmt.Errorf("%s has compute capability %d.%d; use a card of 8.0 or later, such as an A100 or an RTX 3060, or the CPU", d.name, major, minor)
	}
	return card, capability, nil
}

func (d *driver) atClose(undo func() int32) { d.undo = append(d.undo, undo) }

func (d *driver) Close() (err error) {
	for ; len(d.undo) > 0; d.undo = d.undo[:len(d.undo)-1] {
		if status := d.undo[len(d.undo)-1](); err == nil {
			err = d.cu.check("closing the device", status)
		}
	}
	return err
}

func (d *driver) Name() string { return d.name }

func (d *driver) Memory() (free, total int, err error) {
	var f, t uint64
	err = d.cu.check("asking for the free memory", d.cu.MemoryInfo(&f, &t))
	return int(f), int(t), err
}

func (d *driver) Allocate(bytes int) ([]byte, error) {
	// CUDA reserves its addresses in the process, so Go's collector takes them for C's, and leaves them alone.
	var start unsafe.Pointer
	if err := d.cu.check("an allocation", d.cu.Allocate(&start, uint64(bytes))); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(start), bytes), nil
}

func (d *driver) Free(memory []byte) error {
	return d.cu.check("freeing memory", d.cu.Free(device.Address(memory)))
}

func (d *driver) Pin(bytes int) ([]byte, error) {
	var start unsafe.Pointer
	if err := d.cu.check("pinning host memory", d.cu.AllocateHost(&start, uint64(bytes))); err != nil {
		return nil, err
	}
	d.atClose(func() int32 { return d.cu.FreeHost(start) })
	return unsafe.Slice((*byte)(start), bytes), nil
}

func (d *driver) Load(source string, names []string) ([]uintptr, error) {
	cubin, err := d.compiler.cubin(source)
	if err != nil {
		return nil, err
	}
	var module uintptr
	if err := d.cu.check("loading kernels", d.cu.LoadModule(&module, unsafe.SliceData(cubin))); err != nil {
		return nil, err
	}
	d.atClose(func() int32 {
		defer runtime.KeepAlive(cubin) // in case a driver that loads kernels lazily reads it later
		return d.cu.UnloadModule(module)
	})
	functions := make([]uintptr, len(names))
	for i, name := range names {
		if err := d.cu.check("finding the kernel "+name, d.cu.Function(&functions[i], module, name)); err != nil {
			return nil, err
		}
	}
	return functions, nil
}

func (d *driver) Upload(address uint64, pinned []byte) error {
	return d.cu.check("copying to the card", d.cu.Upload(address, &pinned[0], uint64(len(pinned)), d.stream))
}

func (d *driver) Download(pinned []byte, address uint64) error {
	return d.cu.check("copying from the card", d.cu.Download(&pinned[0], address, uint64(len(pinned)), d.stream))
}

func (d *driver) Launch(kernel uintptr, blocks int, args []uint64) error {
	parameters := make([]*uint64, len(args)) // the driver copies what they point to before it returns
	for i := range args {
		parameters[i] = &args[i]
	}
	return d.cu.check("launching a kernel", d.cu.Launch(kernel, uint32(blocks), 1, 1, device.Threads, 1, 1, 0, d.stream, &parameters[0], nil))
}

func (d *driver) Synchronize() error { return d.cu.check("running", d.cu.Synchronize(d.stream)) }

func (d *driver) Capture(issue func() error) (executable uintptr, err error) {
	// In this mode, what other threads do with the card cannot spoil the capture.
	if err := d.cu.check("starting a capture", d.cu.BeginCapture(d.stream, captureThreadLocal)); err != nil {
		return 0, err
	}
	var graph uintptr
	err = issue()
	if err = errors.Join(err, d.cu.check("ending a capture", d.cu.EndCapture(d.stream, &graph))); err == nil {
		err = d.cu.check("preparing a graph", d.cu.Instantiate(&executable, graph, 0))
	}
	if graph != 0 {
		err = errors.Join(err, d.cu.check("destroying a graph", d.cu.DestroyGraph(graph)))
	}
	return executable, err
}

func (d *driver) Replay(graph uintptr) error {
	return d.cu.check("launching a graph", d.cu.LaunchGraph(graph, d.stream))
}

func (d *driver) Discard(graph uintptr) error {
	return d.cu.check("destroying a graph", d.cu.DestroyExec(graph))
}
