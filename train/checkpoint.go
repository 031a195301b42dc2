package train

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/basinopt/basin/datasets"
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

// settings returns what must be equal for a run to carry on from another.
func (r *runner[T]) settings() settings {
	var shapes []string
	for _, w := range r.scorer.nodes {
		shapes = append(shapes, fmt.Sprint(w.Shape()))
	}
	return settings{Given: r.Checkpoint.Settings, Found: map[string]string{
		"steps":               fmt.Sprint(r.Steps),
		"evaluations":         fmt.Sprint(r.Evaluations),
		"validation interval": fmt.Sprint(r.ValidateEvery),
		"seed":                fmt.Sprint(r.task.Seed),
		"replace":             fmt.Sprint(r.task.Replace),
		"choose by metric":    fmt.Sprint(r.task.ChooseByMetric),
		"batch":               fmt.Sprint(r.scorer.feed.batch),
		"precision":           r.task.Model.Loss.Dtype().String(),
		"weights":             strings.Join(shapes, " "),
		"solver":              fmt.Sprintf("%T", r.solver),
		"training data":       fingerprint(r.data.train),
		"validation data":     fingerprint(r.data.validation),
	}}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func fingerprint[T graph.Float](set *datasets.Set[T]) string {
	if set == nil {
		return "none"
	}
	var sum uint32
	for _, values := range [][]T{set.X, set.Y} {
		raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
		sum = crc32.Update(sum, castagnoli, raw)
	}
	return fmt.Sprintf("%d rows with checksum %08x", set.Rows(), sum)
}

// settings are those the caller gave, and those found in the task and the options.
type settings struct{ Given, Found map[string]string }

// difference lists what has changed since old. The caller's own words come first, and
// make the rest needless: another seed on a command line also means other data.
func (now settings) difference(old settings) string {
	for _, pair := range [][2]map[string]string{{old.Given, now.Given}, {old.Found, now.Found}} {
		was, is := pair[0], pair[1]
		keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		slices.Sort(keys)
		var lines strings.Builder
		for _, key := range slices.Compact(keys) {
			if was[key] != is[key] {
				fmt.Fprintf(&lines, "\n  %s: was %s, now %s", key, cmp.Or(was[key], "not set"), cmp.Or(is[key], "not set"))
			}
		}
		if lines.Len() > 0 {
			return lines.String()
		}
	}
	return ""
}
