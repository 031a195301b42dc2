package train

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

// A checkpoint file is the magic, the version, the settings and the snapshot in gob, and a CRC-32C of all that.
// The version and the checksum are 4 bytes each, little-endian.
const (
	magic         = "basin checkpoint"
	formatVersion = 1

	latestFile   = "checkpoint"
	previousFile = "checkpoint.previous"
)

var errDamaged = errors.New("is damaged")

// A folder holds the last two checkpoints of one run, and is locked while that run goes on.
type folder struct {
	Checkpoint
	settings settings
	lock     *flock.Flock
	timer    *time.Timer
	expired  atomic.Bool // set by the timer, so that a step need not read the clock
}

func openFolder(c Checkpoint) (*folder, error) {
	c.Every = cmp.Or(c.Every, 30*time.Second)
	if c.Warn == nil {
		c.Warn = func(err error) { log.Print(err) }
	}
	if err := os.MkdirAll(c.Dir, 0o777); err != nil {
		return nil, fmt.Errorf("train: %w", err)
	}
	f := &folder{Checkpoint: c, lock: flock.New(filepath.Join(c.Dir, "lock"))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("train: locking %s: %w", c.Dir, err)
	} else if !locked {
		return nil, fmt.Errorf("train: another run is using %s; wait for it, or choose another folder", c.Dir)
	}
	f.timer = time.AfterFunc(c.Every, func() { f.expired.Store(true) })
	// Saving at once claims the folder for these settings, and finds out early if it cannot be written.
	f.expired.Store(true)
	return f, nil
}

func (f *folder) close() {
	f.timer.Stop()
	f.lock.Close()
}

func (f *folder) due() bool { return f != nil && f.expired.Load() }

func (f *folder) path(name string) string { return filepath.Join(f.Dir, name) }

// load reads the newest whole checkpoint into snapshot, and reports whether it did.
func (f *folder) load(snapshot any) (bool, error) {
	latest := f.read(latestFile, snapshot)
	if !errors.Is(latest, fs.ErrNotExist) && !errors.Is(latest, errDamaged) {
		return latest == nil, latest
	}
	previous := f.read(previousFile, snapshot)
	switch {
	case previous == nil && errors.Is(latest, errDamaged):
		f.Warn(fmt.Errorf("%w; carrying on from the checkpoint before it", latest))
		// Moved aside, or the next save would put it in place of the good one.
		err := os.Rename(f.path(latestFile), f.path("checkpoint.damaged"))
		return err == nil, err
	case previous == nil: // the last save was cut off between its two renames
		return true, nil
	case !errors.Is(previous, fs.ErrNotExist) && !errors.Is(previous, errDamaged):
		return false, previous
	case errors.Is(latest, errDamaged):
		return false, fmt.Errorf("%w, and there is no whole one before it; to start again, choose another folder or empty this one", latest)
	case errors.Is(previous, errDamaged):
		return false, fmt.Errorf("%w, and there is no other; to start again, choose another folder or empty this one", previous)
	}
	return false, nil
}

func (f *folder) read(name string, snapshot any) error {
	path := f.path(name)
	file, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("train: %w", err)
	}
	end := len(file) - 4
	if end < len(magic)+4 || !bytes.HasPrefix(file, []byte(magic)) ||
		crc32.Checksum(file[:end], castagnoli) != binary.LittleEndian.Uint32(file[end:]) {
		return fmt.Errorf("train: %s %w or is not a checkpoint", path, errDamaged)
	}
	if version := binary.LittleEndian.Uint32(file[len(magic):]); version != formatVersion {
		return fmt.Errorf("train: %s is in format %d and this basin reads format %d; use the basin that wrote it", path, version, formatVersion)
	}
	var old settings
	decoder := gob.NewDecoder(bytes.NewReader(file[len(magic)+4 : end]))
	if err = decoder.Decode(&old); err == nil {
		if err := f.changesSince(old, f.settings); err != nil {
			return err
		}
		err = decoder.Decode(snapshot)
	}
	if err != nil {
		return fmt.Errorf("train: reading %s: %w", path, err)
	}
	return nil
}

// store writes a checkpoint. Wherever it fails or is killed, a whole one remains under one of the two names.
func (f *folder) store(snapshot any) error {
	file := bytes.NewBuffer(binary.LittleEndian.AppendUint32([]byte(magic), formatVersion))
	encoder := gob.NewEncoder(file)
	if err := errors.Join(encoder.Encode(f.settings), encoder.Encode(snapshot)); err != nil {
		return fmt.Errorf("train: encoding a checkpoint: %w", err)
	}
	// The lock makes one fixed name safe, and so kills leave no pile of partial files.
	partial := f.path("checkpoint.partial")
	err := writeSynced(partial, binary.LittleEndian.AppendUint32(file.Bytes(), crc32.Checksum(file.Bytes(), castagnoli)))
	if err == nil {
		if err = os.Rename(f.path(latestFile), f.path(previousFile)); err == nil || errors.Is(err, fs.ErrNotExist) {
			err = os.Rename(partial, f.path(latestFile))
		}
	}
	if err != nil {
		os.Remove(partial)
		return fmt.Errorf("train: cannot save a checkpoint (any earlier one is whole): %w", err)
	}
	f.expired.Store(false)
	f.timer.Reset(f.Every)
	return nil
}

func writeSynced(path string, data []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Sync(), file.Close())
}
