package kernel

import "unsafe"

// A table holds one instruction set's routines for elements of type T, and the sizes that they work in.
//
// No routine accepts an empty operand or checks a bound: callers cut each operand with [operand] first.
// A routine without a count takes it from the length of its first operand.
type table[T Float] struct {
	unary  [Softplus + 1]func(dst, x []T)
	binary [Gate + 1][2][2]func(dst, x, y []T, rows, cols, xRow, yRow int) // by operation, xStep and yStep

	fill               func(dst []T, a T)
	scale              func(dst, x []T, a T)
	addScaled          func(dst, x, y []T, a T)
	mix                func(dst, x, y []T, a, b T)
	descent            func(w, g []T, rate, decay, gradScale T)
	momentum, nesterov func(w, v, g []T, rate, momentum, decay, gradScale T)
	adam               func(w, m, v, g []T, rate, beta1, beta2, invSqrtBias2, epsilon, decay, shrink, gradScale T)

	longSum                int // the length above which sums are taken in halves, so that their error grows slowly
	sumRows, maxRows       func(dst, x []T, n int)
	sumColumns, maxColumns func(dst, x []T, outer, n, inner int)
	dot                    func(x, y []T) T
	sumSquares             func(x []T) float64
	zeroIfFinite           func(x []T) T

	block       int // bounds the operands of the routines below
	copyRows    func(dst, x []T, rows, cols, dstRow, xRow int)
	transpose   func(dst, x []T, rows, cols, dstRow, xRow int) // x has at least block rows and block/2 columns
	pool2x2     func(y, x []T, rows, cols, xRow int)           // y has at least block/2 columns
	pool2x2Grad func(dx, x, y []T, rows, cols, xRow int)       // y holds the gradient of the output

	normal, uniform func(dst []T, key, counter uint64) // dst holds a multiple of NoiseGroup

	// The conversions of bfloat16, for float32 only.
	round func(dst, x []T)
	pair  func(dst, low, high []T)
	widen func(low, high, x []T)

	// The routines of int8, for float32 only.
	widenInt8 func(dst, x, scales []T)               // x holds quads of a tile, and dst gets their rows
	quantize  func(dst, x []T)                       // dst gets an int16Block for each block of x
	int8Panel func(c, a, b []T, m, blocks, cRow int) // a holds m rows of int16Blocks, and b a panel's tiles

	// streamPanels, which a set may lack, multiply a few rows by a packed panel of three vectors, as it lies in its
	// format. They fetch the panel's ahead, and give the bits of panels.
	streamPanels [BFloat16 + 1]func(c, a, b []T, p *panel)

	panelLanes   int // of a vector in the routines below
	panelVectors int // the widest panel, from 3 up
	panelRows    int // a multiple of the height of the wider panels' tiles
	panelStep    int // 1, or 2 if panels of an even number of vectors are the faster
	// panels has a routine for each width up to panelVectors, and to rowVectors for a single row. Element 0 is for less
	// than one vector. offsetPanels, for a panel with offsets, goes from two vectors to panelVectors.
	// pairPanels, which a set may lack, is like panels for operands that hold pairs of bfloat16.
	panels, offsetPanels, pairPanels [rowVectors + 1]func(c, a, b []T, p *panel)
	matVec                           func(c, a, x []T, aRow int) // c has at least matVecRows elements
	filterGroup                      int                         // even; correlate's m is a multiple of this, and its k of panelLanes
	correlate                        func(c, a, b []T, offsets []int, m, k, aRow int)
}

// A set is the routines of one instruction set.
type set struct {
	name   string
	single table[float32]
	double table[float64]
}

// An extension is an instruction set that replaces some routines of the one before it.
type extension struct {
	name    string
	present bool // in this processor, and faster there
	install func(*set)
}

// chosen is the best set of this processor. Only tests change it.
var chosen = func() set {
	sets := supportedSets()
	return sets[len(sets)-1]
}()

// supportedSets lists the sets that this processor can run, from the portable one to the best.
func supportedSets() []set {
	sets := []set{{name: "portable", single: portable[float32](), double: portable[float64]()}}
	sets[0].single.round, sets[0].single.pair, sets[0].single.widen = roundGo, pairGo, widenGo
	sets[0].single.widenInt8, sets[0].single.quantize, sets[0].single.int8Panel = widenInt8Go, quantizeGo, int8PanelGo
	for _, e := range extensions {
		if !e.present {
			break
		}
		s := sets[len(sets)-1]
		s.name = e.name
		e.install(&s)
		sets = append(sets, s)
	}
	return sets
}

// InstructionSet names the kernels that run on this processor, such as "AVX2" or "portable".
func InstructionSet() string { return chosen.name }

// routines returns the chosen table for T.
func routines[T Float]() *table[T] {
	if unsafe.Sizeof(T(0)) == 4 {
		return (*table[T])(unsafe.Pointer(&chosen.single))
	}
	return (*table[T])(unsafe.Pointer(&chosen.double))
}

// operand is x[:n] for a routine, and panics if x is shorter, whatever its capacity.
func operand[E any](x []E, n int) []E {
	_ = x[:n:len(x)]
	return unsafe.Slice(borrowed(unsafe.SliceData(x)), n)
}

// borrowed hides p from escape analysis, which cannot see that no routine of a table keeps its arguments,
// and would move every caller's small arrays to the heap.
func borrowed[E any](p *E) *E { return (*E)(hidden(unsafe.Pointer(p))) }

// hidden must make no call, such as the race detector's: that could move the stack while address is only a number.
//
//go:norace
//go:nocheckptr
func hidden(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}
