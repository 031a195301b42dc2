// Package checkpoint writes and reads the state of a solver.
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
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

// A Header says whose state a checkpoint holds.
type Header struct {
	Name string
	Bits int // of the precision; 0 before the first step
}

// Encode returns a checkpoint of the given fields.
func Encode(h Header, fields func(*Codec)) []byte {
	version, name := plainVersion, []byte(h.Name)
	out := Codec{data: []byte(checkpointMagic)}
	out.Int(&version)
	out.Bytes(&name)
	out.Int(&h.Bits)
	if fields(&out); out.sections {
		binary.LittleEndian.PutUint64(out.data[len(checkpointMagic):], checkpointVersion)
	}
	return binary.LittleEndian.AppendUint32(out.data, crc32.ChecksumIEEE(out.data))
}

// Decode reads a checkpoint of the named solver into the fields for its precision.
func Decode(data []byte, solver string, fields func(c *Codec, bits int)) error {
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
	if in.Int(&version); version < plainVersion || version > checkpointVersion {
		return fmt.Errorf("the checkpoint has format %d, and this release reads up to format %d; upgrade basin", version, checkpointVersion)
	}
	in.sections = version > plainVersion
	if in.Bytes(&name); string(name) != solver {
		return fmt.Errorf("the checkpoint is from another solver, %q", name)
	}
	in.Int(&bits)
	in.Require(bits == 0 || bits == 32 || bits == 64)
	if fields(&in, bits); in.damaged || len(in.data) > 0 {
		return errDamaged
	}
	return nil
}
