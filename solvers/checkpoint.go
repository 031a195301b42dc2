package solvers

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/basinopt/basin/internal/kernel"
)

// A checkpoint is the magic text, the version, the solver's name, the bits of
// its precision (0 before the first step), the state's fields, and a CRC-32 of
// all that. Numbers are little-endian, and lengths precede what they count.
//
// Version 2 lets named sections stand among the fields. A state that needs none
// is written as version 1.
const (
	checkpointMagic   = "basin solver\n"
	plainVersion      = 1
	checkpointVersion = 2
)

var errDamaged = errors.New("the checkpoint is damaged or cut short")

func (c *core[S]) marshal(settings S) ([]byte, error) { return c.marshalWith(settings, nil), nil }

// marshalWith also saves the checkpoint of an inner solver, unless that is nil.
func (c *core[S]) marshalWith(settings S, inner *[]byte) []byte {
	version, name, bits := plainVersion, []byte(settings.name()), 0
	if c.state != nil {
		bits = 32
		if c.double {
			bits = 64
		}
	}
	out := codec{data: []byte(checkpointMagic)}
	out.int(&version)
	out.bytes(&name)
	out.int(&bits)
	if c.state != nil {
		c.state.fields(&out)
	}
	if inner != nil {
		out.bytes(inner)
	}
	if out.sections {
		binary.LittleEndian.PutUint64(out.data[len(checkpointMagic):], checkpointVersion)
	}
	return binary.LittleEndian.AppendUint32(out.data, crc32.ChecksumIEEE(out.data))
}

// unmarshal leaves c as it was on an error.
func (c *core[S]) unmarshal(settings S, data []byte) error {
	return c.unmarshalWith(settings, data, nil)
}

func (c *core[S]) unmarshalWith(settings S, data []byte, inner *[]byte) error {
	if err := c.decode(settings, data, inner); err != nil {
		return fmt.Errorf("solvers: %s: %w", settings.name(), err)
	}
	return nil
}

func (c *core[S]) decode(settings S, data []byte, inner *[]byte) error {
	if !bytes.HasPrefix(data, []byte(checkpointMagic)) {
		return errors.New("the data is not a solver's checkpoint")
	}
	end := len(data) - crc32.Size
	if end < len(checkpointMagic) || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return errDamaged
	}
	var (
		version, bits int
		name          []byte
		loaded        core[S]
	)
	in := codec{data: data[len(checkpointMagic):end], reading: true}
	if in.int(&version); version < plainVersion || version > checkpointVersion {
		return fmt.Errorf("the checkpoint has format %d, and this release reads up to format %d; upgrade basin", version, checkpointVersion)
	}
	in.sections = version > plainVersion
	if in.bytes(&name); string(name) != settings.name() {
		return fmt.Errorf("the checkpoint is from another solver, %q", name)
	}
	if in.int(&bits); bits != 0 {
		in.require(bits == 32 || bits == 64)
		loaded.double = bits == 64
		loaded.state = settings.newState(loaded.double)
		loaded.state.fields(&in)
	}
	if inner != nil {
		in.bytes(inner)
	}
	if in.damaged || len(in.data) > 0 {
		return errDamaged
	}
	*c = loaded
	return nil
}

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
