package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"github.com/basinopt/basin/internal/launcher"
)

const libraryVariable = "BASIN_MPI_LIBRARY"

// A library is Open MPI, or one with MPICH's binary interface. A handle is a pointer in the first and an int in
// the second. A uintptr serves both, in a register or, being little-endian, in memory.
type library struct {
	path string
	// The constants.
	world, byte, float, double, plus, errorsReturn, inPlace, statusIgnore uintptr
	// The functions.
	initialized        func(flag *int32) int32
	initThread         func(argc, argv unsafe.Pointer, required int32, provided *int32) int32
	setErrhandler      func(comm, handler uintptr) int32
	commRank, commSize func(comm uintptr, n *int32) int32
	commDup            func(comm uintptr, twin *uintptr) int32
	iallgather         func(own unsafe.Pointer, count int32, kind uintptr, all unsafe.Pointer, each int32, allKind, comm uintptr, request *uintptr) int32
	ibcast             func(data unsafe.Pointer, count int32, kind uintptr, root int32, comm uintptr, request *uintptr) int32
	iallreduce         func(inPlace uintptr, data unsafe.Pointer, count int32, kind, op, comm uintptr, request *uintptr) int32
	testRequest        func(request *uintptr, done *int32, statusIgnore uintptr) int32
	errorString        func(code int32, text *byte, length *int32) int32
	end                func() int32
}

// functions has the fields by their names in C. A test holds their types to the headers.
func (l *library) functions() map[string]any {
	return map[string]any{
		"MPI_Initialized": &l.initialized, "MPI_Init_thread": &l.initThread, "MPI_Comm_set_errhandler": &l.setErrhandler,
		"MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize, "MPI_Comm_dup": &l.commDup,
		"MPI_Iallgather": &l.iallgather, "MPI_Ibcast": &l.ibcast, "MPI_Iallreduce": &l.iallreduce, "MPI_Test": &l.testRequest,
		"MPI_Error_string": &l.errorString, "MPI_Finalize": &l.end,
	}
}

// A constant is a number in MPICH. In Open MPI it is the address of a symbol, or else another number.
type constant struct {
	field          *uintptr
	mpich, openMPI uintptr
	symbol         string
}

func (l *library) constants() map[string]constant {
	return map[string]constant{
		"MPI_COMM_WORLD":    {&l.world, 0x44000000, 0, "ompi_mpi_comm_world"},
		"MPI_BYTE":          {&l.byte, 0x4c00010d, 0, "ompi_mpi_byte"},
		"MPI_FLOAT":         {&l.float, 0x4c00040a, 0, "ompi_mpi_float"},
		"MPI_DOUBLE":        {&l.double, 0x4c00080b, 0, "ompi_mpi_double"},
		"MPI_SUM":           {&l.plus, 0x58000003, 0, "ompi_mpi_op_sum"},
		"MPI_ERRORS_RETURN": {&l.errorsReturn, 0x54000001, 0, "ompi_mpi_errors_return"},
		"MPI_IN_PLACE":      {&l.inPlace, ^uintptr(0), 1, ""},
		"MPI_STATUS_IGNORE": {&l.statusIgnore, 1, 0, ""},
	}
}

// These hold for both.
const (
	threadSerialized = 2
	maxErrorString   = 512 // at most
)

// open loads the first library that may speak the launcher's protocol. Either can be built for either.
func open(protocol launcher.Protocol) (*library, error) {
	paths := []string{"libmpi.so.40", "libmpich.so.12", "libmpi.so.12"}
	if path := os.Getenv(libraryVariable); path != "" {
		paths = []string{path}
	} else if protocol == launcher.PMI {
		paths = append(paths[1:], paths[0])
	}
	var first error
	for _, path := range paths {
		l := &library{path: path}
		err := l.load()
		if err == nil {
			return l, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("mpi: cannot load %s (%w); install Open MPI or MPICH, or name its library in %s", strings.Join(paths, " or "), first, libraryVariable)
}

// start returns a second communicator of all ranks.
func (l *library) start(rank, size *int) (twin uintptr, err error) {
	var already, provided, r, n int32
	if l.initialized(&already); already != 0 {
		return 0, errors.New("mpi: this process has joined before")
	}
	if code := l.initThread(nil, nil, threadSerialized, &provided); code != 0 {
		return 0, fmt.Errorf("mpi: %s did not start (error %d)", l.path, code)
	} else if provided < threadSerialized {
		return 0, fmt.Errorf("mpi: %s was built without support for threads", l.path)
	}
	err = l.check(cmp.Or(l.setErrhandler(l.world, l.errorsReturn), l.commRank(l.world, &r), l.commSize(l.world, &n), l.commDup(l.world, &twin)))
	*rank, *size = int(r), int(n)
	return twin, err
}

func (l *library) check(code int32) error {
	if code == 0 {
		return nil
	}
	var length int32
	text := make([]byte, maxErrorString)
	l.errorString(code, &text[0], &length)
	return fmt.Errorf("mpi: %s", text[:length])
}

func (l *library) allGather(all, own []byte, request *uintptr) error {
	n := int32(len(own))
	return l.check(l.iallgather(unsafe.Pointer(&own[0]), n, l.byte, unsafe.Pointer(&all[0]), n, l.byte, l.world, request))
}

func (l *library) broadcast(data []byte, request *uintptr) error {
	return l.check(l.ibcast(unsafe.Pointer(&data[0]), int32(len(data)), l.byte, 0, l.world, request))
}

func sum[T float32 | float64](l *library, x []T, comm uintptr, request *uintptr) error {
	kind := l.double
	if unsafe.Sizeof(x[0]) == 4 {
		kind = l.float
	}
	return l.check(l.iallreduce(l.inPlace, unsafe.Pointer(&x[0]), int32(len(x)), kind, l.plus, comm, request))
}

func (l *library) test(request *uintptr) (bool, error) {
	var done int32
	err := l.check(l.testRequest(request, &done, l.statusIgnore))
	return done != 0, err
}

func (l *library) finalize() error {
	if code := l.end(); code != 0 {
		return fmt.Errorf("mpi: %s did not end (error %d)", l.path, code)
	}
	return nil
}
