// Package array reads the binary array formats IDX, npy and npz.
//
// A header is never trusted: memory is taken as the bytes it announces arrive.
package array

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/x448/float16"
)

const (
	// MaxValues is the most elements an array, or cells a table, may have.
	MaxValues = 1 << 28
	// MaxBytes is the most bytes a file may hold once decompressed.
	MaxBytes int64 = 1 << 31
)

// An Array keeps its elements as they were stored, in row-major order.
type Array struct {
	Shape []int
	element
	data []byte
}

type element struct {
	kind  byte // NumPy's letter: b, i, u, f, or S and U for text
	size  int
	order binary.ByteOrder
}

// Len returns the number of elements.
func (a *Array) Len() int { return len(a.data) / a.size }

// IsText reports whether the elements are strings.
func (a *Array) IsText() bool { return a.kind == 'S' || a.kind == 'U' }

// IsFloat reports whether the elements are floating-point numbers.
func (a *Array) IsFloat() bool { return a.kind == 'f' }

// FloatBits returns the size of a floating-point element that is smaller than a float64, and otherwise 0.
func (a *Array) FloatBits() int {
	if !a.IsFloat() || a.size == 8 {
		return 0
	}
	return 8 * a.size
}

// Text returns element i of an array of strings or integers.
func (a *Array) Text(i int) string {
	b := a.data[i*a.size:][:a.size]
	switch a.kind {
	case 'i':
		return strconv.FormatInt(a.signed(i), 10)
	case 'u', 'b':
		return strconv.FormatUint(a.bits(i), 10)
	case 'S':
		return string(bytes.TrimRight(b, "\x00"))
	}
	runes := make([]rune, len(b)/4)
	for j := range runes {
		runes[j] = rune(a.order.Uint32(b[4*j:]))
	}
	return strings.TrimRight(string(runes), "\x00")
}

func (a *Array) bits(i int) uint64 {
	switch b := a.data[i*a.size:]; a.size {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(a.order.Uint16(b))
	case 4:
		return uint64(a.order.Uint32(b))
	default:
		return a.order.Uint64(b)
	}
}

func (a *Array) signed(i int) int64 {
	spare := 64 - 8*a.size
	return int64(a.bits(i)) << spare >> spare
}

// Number returns element i of an array of numbers.
func (a *Array) Number(i int) float64 {
	bits := a.bits(i)
	switch {
	case a.kind == 'i':
		return float64(a.signed(i))
	case a.kind != 'f':
		return float64(bits)
	case a.size == 2:
		return float64(float16.Frombits(uint16(bits)).Float32())
	case a.size == 4:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// Read reads an IDX or npy file.
func Read(r *bufio.Reader) (*Array, error) {
	if magic, _ := r.Peek(4); IsIDX(magic) {
		return ReadIDX(r)
	}
	return ReadNPY(r)
}

// readData reads the elements that a header announced, which must be all that r holds.
func readData(r io.Reader, shape []int, e element) (*Array, error) {
	values := 1.0 // a float cannot wrap around
	for _, n := range shape {
		values *= float64(n)
	}
	switch {
	case values == 0:
		return nil, fmt.Errorf("the array of shape %v is empty", shape)
	case !(values > 0 && values <= MaxValues && values*float64(e.size) <= float64(MaxBytes)):
		return nil, fmt.Errorf("the header claims shape %v, past the limit of %d values or %d bytes", shape, MaxValues, MaxBytes)
	}
	want := int64(values) * int64(e.size)
	data, err := io.ReadAll(io.LimitReader(r, want+1))
	switch {
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case int64(len(data)) < want:
		return nil, fmt.Errorf("the header claims shape %v, or %d bytes, but the file holds %d: it is cut short", shape, want, len(data))
	case int64(len(data)) > want:
		return nil, fmt.Errorf("the file holds more than the one array of shape %v that its header describes", shape)
	}
	return &Array{Shape: shape, element: e, data: data}, err
}
