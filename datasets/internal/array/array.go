// Package array reads the binary array formats IDX, npy and npz.
//
// A header is never trusted: memory is taken as the bytes it announces arrive.
package array

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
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

// Text returns element i of an array of strings.
func (a *Array) Text(i int) string {
	b := a.data[i*a.size:][:a.size]
	if a.kind == 'S' {
		return string(bytes.TrimRight(b, "\x00"))
	}
	runes := make([]rune, len(b)/4)
	for j := range runes {
		runes[j] = rune(a.order.Uint32(b[4*j:]))
	}
	return strings.TrimRight(string(runes), "\x00")
}

// Number returns element i of an array of numbers.
func (a *Array) Number(i int) float64 {
	var bits uint64
	switch b := a.data[i*a.size:]; a.size {
	case 1:
		bits = uint64(b[0])
	case 2:
		bits = uint64(a.order.Uint16(b))
	case 4:
		bits = uint64(a.order.Uint32(b))
	default:
		bits = a.order.Uint64(b)
	}
	switch {
	case a.kind == 'i':
		spare := 64 - 8*a.size
		return float64(int64(bits) << spare >> spare)
	case a.kind != 'f':
		return float64(bits)
	case a.size == 2:
		return half(uint16(bits))
	case a.size == 4:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// half widens an IEEE 754 binary16.
func half(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	}
	return math.NaN()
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
