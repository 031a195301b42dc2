// Package checkpoint writes and reads the state of a solver.
package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A checkpoint is the magic text, the version, the solver's name, the bits of
// its precision (0 before the first step), the state's fields, and a CRC-32 of
// all that. Numbers are little-endian, and lengths precede what they count.
// Named sections may stand among the fields.
const (
	checkpointMagic = "basin solver\n"
	// Version is that of the checkpoints that are written.
	Version = 3
)

var errDamaged = errors.New("the checkpoint is damaged or cut short")

// Sized is a checkpoint whose length is known before it is written.
type Sized interface {
	Size() int64
	io.WriterTo
}

// Raw is the checkpoint of another package's solver.
func Raw(data []byte) Sized { return bytes.NewReader(data) }

// A State is a solver's checkpoint, not yet written.
type State struct {
	Name   string
	Bits   int          // of the precision; 0 before the first step
	Fields func(*Codec) // nil before the first step
	Inner  Sized        // of a base solver, or nil
}

func (s *State) list(c *Codec) {
	name, version := []byte(s.Name), Version
	c.put([]byte(checkpointMagic))
	c.Int(&version)
	c.Bytes(&name)
	c.Int(&s.Bits)
	if s.Fields != nil {
		s.Fields(c)
	}
	if s.Inner != nil {
		c.nest(s.Inner)
	}
}

// Size returns the number of bytes that WriteTo writes.
func (s *State) Size() int64 {
	var dry Codec
	s.list(&dry)
	return dry.size + crc32.Size
}

// WriteTo writes the checkpoint through a small buffer.
func (s *State) WriteTo(w io.Writer) (int64, error) {
	sink := summingWriter{to: w}
	out := Codec{out: bufio.NewWriterSize(&sink, int(min(s.Size(), bufferSize)))}
	s.list(&out)
	err := cmp.Or(out.err, out.out.Flush())
	if err == nil {
		_, err = sink.Write(binary.LittleEndian.AppendUint32(nil, sink.crc))
	}
	return sink.written, err
}

type summingWriter struct {
	to      io.Writer
	crc     uint32
	written int64
}

func (s *summingWriter) Write(data []byte) (int, error) {
	n, err := s.to.Write(data)
	s.crc, s.written = crc32.Update(s.crc, crc32.IEEETable, data[:n]), s.written+int64(n)
	return n, err
}

// Decode reads a checkpoint of the named solver into the fields for its version and precision.
func Decode(data []byte, solver string, fields func(c *Codec, version, bits int)) error {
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
	)
	in := Codec{data: data[len(checkpointMagic):end], reading: true}
	if in.Int(&version); version < 1 || version > Version {
		return fmt.Errorf("the checkpoint has format %d, and this release reads up to format %d; upgrade basin", version, Version)
	}
	if in.Bytes(&name); string(name) != solver {
		return fmt.Errorf("the checkpoint is from another solver, %q", name)
	}
	in.Int(&bits)
	in.Require(bits == 0 || bits == 32 || bits == 64)
	if fields(&in, version, bits); in.damaged || len(in.data) > 0 {
		return errDamaged
	}
	return nil
}
