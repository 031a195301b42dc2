package train

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"runtime"
)

// A savable solver can be put in a checkpoint.
type savable interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// resume carries on from the folder's checkpoint, if it has one.
func (r *runner[T]) resume() error {
	if _, ok := r.solver.(savable); !ok {
		return fmt.Errorf("train: a %T cannot be put in a checkpoint, as it lacks MarshalBinary or UnmarshalBinary", r.solver)
	}
	r.folder.settings = r.settings()
	return r.folder.load(r.restore)
}

func (r *runner[T]) restore(file *checkpointFile) error {
	var old settings
	state, bulk, err := decode[T](file, func(s settings) error {
		old = s
		return r.admit(old)
	})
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
	return r.folder.store(snapshot{r.progress, r.statistics(), r.best.statistics}, func(w io.Writer) error {
		err := r.writeSolver(w)
		if err == nil && r.BestAt >= 0 {
			_, err = io.Copy(w, io.NewSectionReader(r.best.weights, 0, r.size()))
		}
		return cmp.Or(err, r.writeWeights(w))
	})
}

func (r *runner[T]) writeSolver(w io.Writer) error {
	// A type that embeds one of our solvers has its WriteTo, but may marshal more.
	if streamer, ok := r.solver.(io.WriterTo); ok && ownFields(r.solver).IsValid() {
		_, err := streamer.WriteTo(w)
		return err
	}
	data, err := r.solver.(savable).MarshalBinary()
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
