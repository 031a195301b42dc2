package train

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/basinopt/basin/internal/collective"
)

// A Communicator connects the processes, or ranks, that share a run. Package mpi has one. Its methods are MPI's:
//
//	Rank() int
//	Size() int
//	AllGather(all, own []byte) error
//	Broadcast(data []byte) error  // from rank 0
//	SumFloat32(x []float32) error // in place, with the same bits on every rank
//	SumFloat64(x []float64) error
type Communicator = collective.Communicator

// agreed tells the other ranks of err, or learns of theirs. Without an error it waits for them.
func agreed(ranks *collective.Group, err error) error {
	err = ranks.Agree(err)
	if failure, ok := errors.AsType[*collective.Failure](err); ok {
		return failure // it has the whole story, and where this rank happened to wait is no part of that
	}
	return err
}

// join makes sure that all ranks have the same run, and shares out its work.
func (r *runner[T]) join() error {
	own := settings{given: r.definition.given, found: maps.Clone(r.definition.found)}
	maps.Copy(own.found, map[string]string{
		"starting weights": fmt.Sprintf("checksum %08x", r.weightsChecksum()), "test data": fingerprint(r.data.test),
		"time": r.Time.String(), "metric": r.metric.Name, "watch": fmt.Sprint(r.Watch), "watch start": fmt.Sprint(r.WatchStart),
	})
	written := new(codec)
	written.settings(&own)
	text, err := r.ranks.Broadcast(written.data)
	if err != nil {
		return err
	}
	var first settings
	(&codec{from: bytes.NewReader(text), left: int64(len(text))}).settings(&first)
	const format = "%s on rank 0, and %s here"
	none := func(string) bool { return false }
	if changes := cmp.Or(differenceAs(format, first.given, own.given, none), differenceAs(format, first.found, own.found, none)); changes != "" {
		return errors.New("train: the run differs from that of rank 0; give every rank the same files and settings:" + changes)
	}
	return r.shareOut()
}

// poll gives every rank the clock of rank 0, and has all stop if a callback has returned ErrStop on one.
func (r *runner[T]) poll(elapsed time.Duration, callback error) (time.Duration, error) {
	if r.ranks == nil || callback != nil && !errors.Is(callback, ErrStop) {
		return elapsed, callback
	}
	word := uint64(elapsed.Microseconds()) << 1
	if callback != nil {
		word |= 1
	}
	words, err := r.ranks.Poll(word)
	if err != nil {
		return elapsed, err
	}
	if slices.ContainsFunc(words, func(word uint64) bool { return word&1 == 1 }) {
		err = ErrStop
	}
	return time.Duration(words[0]>>1) * time.Microsecond, err
}

// comparisonInterval is the most steps between two comparisons of the ranks' weights.
const comparisonInterval = 100

// compareWeights fails if the ranks have drifted apart. Each makes its own update, and no weights are ever sent.
func (r *runner[T]) compareWeights() error {
	if r.ranks == nil {
		return nil
	}
	if r.resident != nil {
		if err := r.resident.Fetch(); err != nil {
			return err
		}
	}
	sums, err := r.ranks.Poll(uint64(r.weightsChecksum()))
	if rank := slices.IndexFunc(sums, func(sum uint64) bool { return sum != sums[0] }); rank > 0 {
		return fmt.Errorf("train: after step %d, the weights of rank %d differ from those of rank 0; processors of different kinds round differently, so use one kind",
			r.Now.Step, rank)
	}
	return err
}

func (r *runner[T]) weightsChecksum() uint32 {
	sum := crc32.New(castagnoli)
	_ = r.writeWeights(sum) // a hash never fails
	return sum.Sum32()
}

// send gives the other ranks the checkpoint that rank 0 carries on from.
func (r *runner[T]) send(file *checkpointFile) error {
	if r.ranks == nil {
		return nil
	}
	size := file.body.Size()
	if _, err := r.ranks.Poll(uint64(size)<<8 | uint64(file.version)&0xff); err != nil {
		return err
	}
	chunk := make([]byte, min(size, 1<<22))
	for at := int64(0); at < size; at += int64(len(chunk)) {
		chunk = chunk[:min(size-at, int64(len(chunk)))]
		if _, err := file.body.ReadAt(chunk, at); err != nil {
			return err
		}
		if _, err := r.ranks.Broadcast(chunk); err != nil {
			return err
		}
	}
	return nil
}

// receive carries on from what rank 0 sends. On rank 0, it tells the others if there was nothing to send.
func (r *runner[T]) receive() error {
	if r.ranks == nil || len(r.History) > 0 {
		return nil
	}
	words, err := r.ranks.Poll(0)
	if err != nil || words[0] == 0 {
		return err
	}
	size, version := int64(words[0]>>8), uint32(words[0]&0xff)
	var body storage
	if r.Scratch == "" {
		body = make(inMemory, size)
	} else {
		file, discard, err := scratchFile(r.Scratch)
		if body = file; err != nil {
			return err
		}
		defer discard()
	}
	var chunk []byte
	for at := int64(0); at < size; at += int64(len(chunk)) {
		if chunk, err = r.ranks.Broadcast(chunk); err != nil {
			return err
		}
		if _, err := body.WriteAt(chunk, at); err != nil {
			return err
		}
	}
	return r.restore(&checkpointFile{version, io.NewSectionReader(body, 0, size)})
}
