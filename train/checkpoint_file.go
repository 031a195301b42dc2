package train

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/basinopt/basin/graph"
)

// A checkpoint file is the magic, the version, the settings and the snapshot in gob, the bulk, and a CRC-32C of all that.
// The version and the checksum are 4 bytes each, little-endian.
// The bulk is the solver's state, the best weights if there are any, and the present weights.
const (
	magic         = "basin checkpoint"
	formatVersion = 2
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
	_, err := w.Write(binary.LittleEndian.AppendUint32([]byte(magic), formatVersion))
	encoder := gob.NewEncoder(w)
	if err := cmp.Or(err, encoder.Encode(s), encoder.Encode(state), bulk(w), w.Flush()); err != nil {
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

// decode returns the snapshot and the bulk, if accept has no objection to the settings.
func decode[T graph.Float](file *checkpointFile, accept func(settings) error) (state snapshot, bulk *io.SectionReader, err error) {
	if file.version < 1 || file.version > formatVersion {
		return state, nil, fmt.Errorf("it is in format %d and this basin reads up to format %d; use the basin that wrote it", file.version, formatVersion)
	}
	buffered := bufio.NewReader(file.body)
	decoder := gob.NewDecoder(buffered)
	var s settings
	if err = decoder.Decode(&s); err == nil {
		err = accept(s)
	}
	switch {
	case err != nil:
		return state, nil, err
	case file.version == 1:
		return decodeVersion1[T](decoder)
	}
	err = decoder.Decode(&state)
	ahead, _ := file.body.Seek(0, io.SeekCurrent)
	at := ahead - int64(buffered.Buffered())
	return state, io.NewSectionReader(file.body, at, file.body.Size()-at), err
}

// decodeVersion1 reads the format that had the bulk within the gob.
func decodeVersion1[T graph.Float](decoder *gob.Decoder) (snapshot, *io.SectionReader, error) {
	type iterate struct {
		Weights    []T
		Statistics statistics
	}
	var old struct {
		Progress struct {
			Now              Point
			LastCost, BestAt int
			LossSum          float64
			History          []Point
			Best             iterate
		}
		Present iterate
		Solver  []byte
	}
	err := decoder.Decode(&old)
	p, bulk := old.Progress, old.Solver
	if p.BestAt >= 0 {
		bulk = append(bulk, raw(p.Best.Weights)...)
	}
	bulk = append(bulk, raw(old.Present.Weights)...)
	return snapshot{
		Progress: progress{Now: p.Now, LastCost: p.LastCost, LossSum: p.LossSum, History: p.History, BestAt: p.BestAt},
		Present:  old.Present.Statistics, Best: p.Best.Statistics,
	}, io.NewSectionReader(bytes.NewReader(bulk), 0, int64(len(bulk))), err
}
