package train

import (
	"encoding"
	"errors"
	"fmt"

	"github.com/basinopt/basin/graph"
)

// A snapshot is what a checkpoint holds. Its settings stand before it in the file.
type snapshot[T graph.Float] struct {
	Progress progress[T]
	Present  iterate[T]
	Solver   []byte
}

// A savable solver can be put in a checkpoint.
type savable interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// resume carries on from the folder's checkpoint, if it has one.
func (r *runner[T]) resume() error {
	solver, ok := r.solver.(savable)
	if !ok {
		return fmt.Errorf("train: a %T cannot be put in a checkpoint, as it lacks MarshalBinary or UnmarshalBinary", r.solver)
	}
	r.folder.settings = r.settings()
	var saved snapshot[T]
	if found, err := r.folder.load(&saved); !found {
		return err
	}
	if err := errors.Join(solver.UnmarshalBinary(saved.Solver), r.install(saved.Present)); err != nil {
		return fmt.Errorf("train: the checkpoint in %s does not fit this run: %w", r.folder.Dir, err)
	}
	r.progress = saved.Progress
	return nil
}

func (r *runner[T]) save() (err error) {
	saved := snapshot[T]{Progress: r.progress}
	r.capture(&saved.Present)
	if saved.Solver, err = r.solver.(savable).MarshalBinary(); err != nil {
		return fmt.Errorf("train: saving the solver: %w", err)
	}
	return r.folder.store(&saved)
}
