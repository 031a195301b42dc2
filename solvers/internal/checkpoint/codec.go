package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// A Codec writes or reads the fields that it is shown, so that one list of
// fields serves both ways and the two cannot disagree.
type Codec struct {
	out     *bufio.Writer // nil to read, or only to find the size
	size    int64
	err     error  // of writing
	data    []byte // left to read; scratch when writing
	reading bool
	damaged bool
	Dim     int              // length of a flat vector
	Device  vector.AnyDevice // that vectors are read to
}

const bufferSize = 64 << 10

func (c *Codec) put(data []byte) {
	if c.size += int64(len(data)); c.out != nil && c.err == nil {
		_, c.err = c.out.Write(data)
	}
}

// nest writes another checkpoint as Bytes would.
func (c *Codec) nest(inner Sized) {
	size := uint64(inner.Size())
	c.Uint64(&size)
	if c.size += int64(size); c.out != nil && c.err == nil {
		_, c.err = inner.WriteTo(c.out)
	}
}

// Require marks what was read as damaged unless ok.
func (c *Codec) Require(ok bool) { c.damaged = c.damaged || !ok }

// Section starts a group of fields that only some states have, and reports whether
// they follow. On writing, present decides that.
func (c *Codec) Section(name string, present bool) bool {
	mark := append(binary.LittleEndian.AppendUint64(nil, uint64(len(name))), name...)
	if c.reading {
		c.data, present = bytes.CutPrefix(c.data, mark)
	} else if present {
		c.put(mark)
	}
	return present
}

// Uint64 holds any uint64.
func (c *Codec) Uint64(x *uint64) {
	if !c.reading {
		c.data = binary.LittleEndian.AppendUint64(c.data[:0], *x)
		c.put(c.data)
	} else if c.Require(len(c.data) >= 8); !c.damaged {
		*x, c.data = binary.LittleEndian.Uint64(c.data), c.data[8:]
	}
}

// Int holds a count, which cannot be negative.
func (c *Codec) Int(x *int) {
	u := uint64(*x)
	c.Uint64(&u)
	if c.Require(u <= math.MaxInt); !c.damaged {
		*x = int(u)
	}
}

// Bool holds a flag.
func (c *Codec) Bool(x *bool) {
	var u uint64
	if *x {
		u = 1
	}
	c.Uint64(&u)
	c.Require(u <= 1)
	*x = u == 1
}

// Float holds any float64.
func (c *Codec) Float(x *float64) {
	u := math.Float64bits(*x)
	c.Uint64(&u)
	*x = math.Float64frombits(u)
}

// Bytes holds a slice of any length.
func (c *Codec) Bytes(x *[]byte) { Numbers(c, x) }

// resize holds the length of a slice whose elements take at least size bytes,
// and on reading makes the slice, but none larger than the data could fill.
func resize[E any](c *Codec, x *[]E, size int) {
	n := len(*x)
	c.Int(&n)
	if c.reading {
		if c.Require(n <= len(c.data)/size); !c.damaged {
			*x = make([]E, n)
		}
	}
}

// List holds a slice of any length, whose elements each lists.
func List[E any](c *Codec, x *[]E, each func(*E)) {
	resize(c, x, 8)
	for i := range *x {
		each(&(*x)[i])
	}
}

// Numbers holds a slice of any length.
func Numbers[E vector.Float | byte | uint64](c *Codec, x *[]E) {
	resize(c, x, binary.Size(E(0)))
	size := binary.Size(E(0))
	switch {
	case c.reading:
		n, err := binary.Decode(c.data, binary.LittleEndian, *x)
		c.data = c.data[n:]
		c.Require(err == nil)
	case c.out == nil:
		c.size += int64(size * len(*x))
	default:
		putNumbers(c, *x)
	}
}

func putNumbers[E vector.Float | byte | uint64](c *Codec, x []E) {
	for chunk := range slices.Chunk(x, bufferSize/binary.Size(E(0))) {
		var err error
		c.data, err = binary.Append(c.data[:0], binary.LittleEndian, chunk)
		c.err = cmp.Or(c.err, err)
		c.put(c.data)
	}
}

// Vector holds a vector of any length. The bytes are the same on every device.
func Vector[T vector.Float](c *Codec, v *vector.Vector[T]) {
	var host []T
	if c.reading {
		Numbers(c, &host)
		*v = vector.Of(host).To(vector.Pick[T](c.Device))
		return
	}
	n := v.Len()
	if c.Int(&n); c.out == nil {
		c.size += int64(n * device.SizeOf[T]())
		return
	}
	const piece = 1 << 20 // that a GPU sends at a time
	for at := 0; at < n; at += piece {
		putNumbers(c, v.Slice(at, min(piece, n-at)).Elements(&host))
	}
}

// Flat holds a vector that has one element for each weight, or is still empty.
func Flat[T vector.Float](c *Codec, v *vector.Vector[T]) {
	Vector(c, v)
	c.Require(v.Len() == 0 || v.Len() == c.Dim)
}

// A Lister shows a Codec everything that a checkpoint holds of it.
type Lister interface{ Fields(c *Codec) }
