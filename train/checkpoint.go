package train

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"strconv"
	"time"

	"github.com/basinopt/basin/solvers"
)

// A savable solver can be put in a checkpoint.
type savable interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// A SavedRun is what a checkpoint says of its run.
type SavedRun struct {
	// Settings and Notes are those of its [Checkpoint].
	Settings, Notes map[string]string
	// Steps, Evaluations and ValidateEvery are those of its [Options], the last with its default filled in.
	Steps, Evaluations, ValidateEvery int
	// Time is its budget if it has neither Steps nor Evaluations. The default of ValidateEvery is then 0.
	Time time.Duration
}

// ReadCheckpoint describes the run that would carry on from dir, and changes nothing there.
// If dir has no checkpoint, the error matches fs.ErrNotExist.
func ReadCheckpoint(dir string) (saved *SavedRun, err error) {
	f := &folder{Checkpoint: Checkpoint{Dir: dir}}
	_, err = f.newest(func(file *checkpointFile) error {
		s, _, err := file.open()
		every, _ := strconv.Atoi(s.found["validation interval"])
		saved = &SavedRun{s.given, s.notes, s.budget().steps, s.budget().evaluations, every, s.budget().time}
		return err
	})
	if err != nil {
		return nil, err
	} else if saved == nil {
		return nil, fmt.Errorf("train: %s has no checkpoint: %w", dir, fs.ErrNotExist)
	}
	return saved, nil
}

// resume carries on from the folder's checkpoint, if it has one.
func (r *runner[T]) resume() error {
	if _, ok := r.solver.(savable); !ok {
		return fmt.Errorf("train: a %T cannot be put in a checkpoint, as it lacks MarshalBinary or UnmarshalBinary", r.solver)
	}
	if r.Checkpoint.Overwrite {
		return r.folder.discard()
	}
	return r.folder.load(func(file *checkpointFile) error {
		if err := r.send(file); err != nil {
			return err
		}
		return r.restore(file)
	})
}

func (r *runner[T]) restore(file *checkpointFile) error {
	old, rest, err := file.open()
	if err == nil {
		err = r.admit(old)
	}
	if err != nil {
		return err
	}
	state, bulk, err := rest()
	if err != nil {
		return err
	}
	p := state.Progress
	if len(p.History) == 0 || p.BestAt >= len(p.History) || min(p.Restarted, p.Now.Step-p.Restarted, p.Now.Forward) < 0 {
		return errors.New("its history is not that of a run")
	}
	r.progress = p
	if r.budget() != old.budget() {
		return r.extend(old, func() error { return r.readBulk(bulk, state) })
	}
	return r.readBulk(bulk, state)
}

func (r *runner[T]) readBulk(bulk *io.SectionReader, state snapshot) error {
	size := bulk.Size() - r.size()
	if r.BestAt >= 0 {
		size -= r.size()
	}
	if size < 0 {
		return errors.New("it has too few weights")
	}
	if err := readSolver(r.solver.(savable), bulk, size); err != nil {
		return err
	}
	if size > 1<<24 {
		runtime.GC() // so that what the run allocates next takes the place of the bytes just read
	}
	if r.BestAt >= 0 {
		if err := cmp.Or(r.read(bulk, state.Best), r.capture(&r.best)); err != nil {
			return err
		}
	}
	return r.read(bulk, state.Present)
}

func readSolver(solver savable, from io.Reader, size int64) error {
	data := make([]byte, size)
	if _, err := io.ReadFull(from, data); err != nil {
		return err
	}
	return solver.UnmarshalBinary(data)
}

func (r *runner[T]) save() error {
	return r.folder.store(r.definition, snapshot{r.progress, r.statistics(), r.best.statistics}, func(w io.Writer) error {
		err := r.writeSolver(w)
		if err == nil && r.BestAt >= 0 {
			_, err = io.Copy(w, io.NewSectionReader(r.best.weights, 0, r.size()))
		}
		return cmp.Or(err, r.writeWeights(w))
	})
}

func (r *runner[T]) writeSolver(w io.Writer) error {
	// A type that embeds one of our solvers has its WriteTo, but may marshal more.
	if streamer, ok := r.solver.(io.WriterTo); ok && solvers.Identify(r.solver) != nil {
		_, err := streamer.WriteTo(w)
		return err
	}
	data, err := r.solver.(savable).MarshalBinary()
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
