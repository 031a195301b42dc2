package train

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	latestFile   = "checkpoint"
	previousFile = "checkpoint.previous"
	damagedFile  = "checkpoint.damaged"
)

// A folder holds the last two checkpoints of one run, and is locked while that run goes on.
type folder struct {
	Checkpoint
	lock    *flock.Flock
	timer   *time.Timer
	expired atomic.Bool // set by the timer, so that a step need not read the clock
}

func openFolder(c Checkpoint) (*folder, error) {
	c.Every = cmp.Or(c.Every, 30*time.Second)
	if err := os.MkdirAll(c.Dir, 0o777); err != nil {
		return nil, fmt.Errorf("train: %w", err)
	}
	// The others who may write to the folder must be able to open the lock.
	f := &folder{Checkpoint: c, lock: flock.New(filepath.Join(c.Dir, "lock"), flock.SetPermissions(0o666))}
	if err := c.claim(f.lock.TryLock); err != nil {
		return nil, err
	}
	f.timer = time.AfterFunc(c.Every, func() { f.expired.Store(true) })
	// Saving at once claims the folder for these settings, and finds out early if it cannot be written.
	f.expired.Store(true)
	return f, nil
}

func (c Checkpoint) claim(tryLock func() (bool, error)) error {
	switch locked, err := tryLock(); {
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
		c.Warn(fmt.Errorf("train: %s cannot be locked (%w); make sure that no other run uses it", c.Dir, err))
	case err != nil:
		return fmt.Errorf("train: locking %s: %w", c.Dir, err)
	case !locked:
		return fmt.Errorf("train: another run is using %s; wait for it, or choose another folder", c.Dir)
	}
	return nil
}

func (f *folder) close() {
	f.timer.Stop()
	f.lock.Close()
}

func (f *folder) due() bool { return f != nil && f.expired.Load() }

func (f *folder) path(name string) string { return filepath.Join(f.Dir, name) }

func (f *folder) discard() error {
	for _, name := range []string{damagedFile, previousFile, latestFile} {
		if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("train: %w", err)
		}
	}
	return nil
}

// load gives the newest whole checkpoint to restore, if there is one.
func (f *folder) load(restore func(*checkpointFile) error) error {
	passedOver, err := f.newest(restore)
	if passedOver == nil {
		return err
	}
	f.Warn(fmt.Errorf("%w; carrying on from the checkpoint before it", passedOver))
	// Moved aside, or the next save would put it in place of the good one.
	return os.Rename(f.path(latestFile), f.path(damagedFile))
}

// newest is load without changes to the folder. passedOver is the damage that made it take the previous checkpoint.
func (f *folder) newest(use func(*checkpointFile) error) (passedOver, err error) {
	latest := f.read(latestFile, use)
	if !errors.Is(latest, fs.ErrNotExist) && !errors.Is(latest, errDamaged) {
		return nil, latest
	}
	previous := f.read(previousFile, use)
	switch {
	case previous == nil && errors.Is(latest, errDamaged):
		return latest, nil
	case !errors.Is(previous, fs.ErrNotExist) && !errors.Is(previous, errDamaged):
		return nil, previous // nil if the last save was cut off between its two renames
	case errors.Is(latest, errDamaged):
		return nil, fmt.Errorf("%w, and there is no whole one before it; to start again, choose another folder or empty this one", latest)
	case errors.Is(previous, errDamaged):
		return nil, fmt.Errorf("%w, and there is no other; to start again, choose another folder or empty this one", previous)
	}
	return nil, nil
}

func (f *folder) read(name string, restore func(*checkpointFile) error) error {
	path := f.path(name)
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("train: %w", err)
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return fmt.Errorf("train: %w", err)
	}
	whole, err := checkFile(file, size)
	if errors.Is(err, errDamaged) {
		return fmt.Errorf("train: %s %w or is not a checkpoint", path, err)
	} else if err == nil {
		err = restore(whole)
	}
	if _, other := errors.AsType[otherRunError](err); err == nil || other {
		return err
	}
	return fmt.Errorf("train: reading %s: %w", path, err)
}

// store writes a checkpoint. Wherever it fails or is killed, a whole one remains under one of the two names.
func (f *folder) store(s settings, state snapshot, bulk func(io.Writer) error) error {
	// The lock makes one fixed name safe, and so kills leave no pile of partial files.
	partial := f.path("checkpoint.partial")
	file, err := os.Create(partial)
	if err == nil {
		err = cmp.Or(writeCheckpoint(file, s, state, bulk), file.Sync(), file.Close())
	}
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
