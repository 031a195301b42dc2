package solvers

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/basinopt/basin/internal/kernel"
)

// A codec writes or reads the fields that it is shown, so that one list of
// fields serves both ways and the two cannot disagree.
type codec struct {
	data     []byte // written so far, or left to read
	reading  bool
	damaged  bool
	sections bool // one was written, or the data may hold one
	dim      int  // length of a flat vector
}

// require marks what was read as damaged unless ok.
func (c *codec) require(ok bool) { c.damaged = c.damaged || !ok }

// section starts a group of fields that only some states have, and reports whether
// they follow. On writing, present decides that.
func (c *codec) section(name string, present bool) bool {
	mark := append(binary.LittleEndian.AppendUint64(nil, uint64(len(name))), name...)
	if !c.reading && present {
		c.data, c.sections = append(c.data, mark...), true
		return true
	}
	if c.reading && c.sections {
		c.data, present = bytes.CutPrefix(c.data, mark)
		return present
	}
	return false
}

func (c *codec) uint64(x *uint64) {
	if !c.reading {
		c.data = binary.LittleEndian.AppendUint64(c.data, *x)
	} else if c.require(len(c.data) >= 8); !c.damaged {
		*x, c.data = binary.LittleEndian.Uint64(c.data), c.data[8:]
	}
}

// int holds a count, which cannot be negative.
func (c *codec) int(x *int) {
	u := uint64(*x)
	c.uint64(&u)
	if c.require(u <= math.MaxInt); !c.damaged {
		*x = int(u)
	}
}

func (c *codec) float(x *float64) {
	u := math.Float64bits(*x)
	c.uint64(&u)
	*x = math.Float64frombits(u)
}

func (c *codec) bytes(x *[]byte) { numbers(c, x) }

// resize holds the length of a slice whose elements take at least size bytes,
// and on reading makes the slice, but none larger than the data could fill.
func resize[E any](c *codec, x *[]E, size int) {
	n := len(*x)
	c.int(&n)
	if c.reading {
		if c.require(n <= len(c.data)/size); !c.damaged {
			*x = make([]E, n)
		}
	}
}

// list holds a slice of any length, whose elements each lists.
func list[E any](c *codec, x *[]E, each func(*E)) {
	resize(c, x, 8)
	for i := range *x {
		each(&(*x)[i])
	}
}

// numbers holds a slice of any length.
func numbers[E kernel.Float | byte | uint64](c *codec, x *[]E) {
	resize(c, x, binary.Size(E(0)))
	var err error
	if c.reading {
		var n int
		n, err = binary.Decode(c.data, binary.LittleEndian, *x)
		c.data = c.data[n:]
	} else {
		c.data, err = binary.Append(c.data, binary.LittleEndian, *x)
	}
	c.require(err == nil)
}

// flat holds a vector that has one element for each weight, or is still empty.
func flat[T kernel.Float](c *codec, x *[]T) {
	numbers(c, x)
	c.require(len(*x) == 0 || len(*x) == c.dim)
}
