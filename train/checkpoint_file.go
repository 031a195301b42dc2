package train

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

// A checkpoint file is the magic, the version, the settings, the snapshot, the bulk, and a CRC-32C of all that.
// The version and the checksum are 4 bytes each, little-endian.
// The bulk is the solver's state, the best weights if there are any, and the present weights.
const (
	magic         = "basin checkpoint"
	formatVersion = 3
)

var (
	errDamaged = errors.New("is damaged")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A snapshot is the small part of a run's state.
type snapshot struct {
	Progress      progress
	Present, Best statistics
}

func writeCheckpoint(to io.Writer, s settings, state snapshot, bulk func(io.Writer) error) error {
	sum := crc32.New(castagnoli)
	w := bufio.NewWriter(io.MultiWriter(to, sum))
	head := &codec{data: binary.LittleEndian.AppendUint32([]byte(magic), formatVersion)}
	head.settings(&s)
	head.snapshot(&state)
	_, err := w.Write(head.data)
	if err := cmp.Or(err, bulk(w), w.Flush()); err != nil {
		return err
	}
	return binary.Write(to, binary.LittleEndian, sum.Sum32())
}

// A checkpointFile is a checkpoint whose checksum is right.
type checkpointFile struct {
	version uint32
	body    *io.SectionReader // between the version and the checksum
}

// checkFile reads a file through once, and returns errDamaged unless it is a whole checkpoint.
func checkFile(file io.ReaderAt, size int64) (*checkpointFile, error) {
	const start = int64(len(magic) + 4)
	end := size - crc32.Size
	if end < start {
		return nil, errDamaged
	}
	head, tail, sum := make([]byte, start), make([]byte, crc32.Size), crc32.New(castagnoli)
	_, headErr := file.ReadAt(head, 0)
	_, tailErr := file.ReadAt(tail, end)
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, end))
	if err := cmp.Or(headErr, tailErr, err); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(head, []byte(magic)) || sum.Sum32() != binary.LittleEndian.Uint32(tail) {
		return nil, errDamaged
	}
	return &checkpointFile{binary.LittleEndian.Uint32(head[len(magic):]), io.NewSectionReader(file, start, end-start)}, nil
}

// A remainder reads what follows a checkpoint's settings.
type remainder func() (state snapshot, bulk *io.SectionReader, err error)

// open reads the settings.
func (file *checkpointFile) open() (s settings, rest remainder, err error) {
	switch {
	case file.version < 1 || file.version > formatVersion:
		return s, nil, fmt.Errorf("it is in format %d and this basin reads up to format %d; use the basin that wrote it", file.version, formatVersion)
	case file.version < formatVersion:
		return migrate(file)
	}
	c := &codec{from: bufio.NewReader(file.body), left: file.body.Size()}
	c.settings(&s)
	return s, func() (state snapshot, bulk *io.SectionReader, err error) {
		c.snapshot(&state)
		return state, io.NewSectionReader(file.body, file.body.Size()-c.left, c.left), c.err
	}, c.err
}
