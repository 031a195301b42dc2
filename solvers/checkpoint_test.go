package solvers_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
)

var (
	update     = flag.Bool("update", false, "add a sample to testdata for each solver that has none")
	resumeFrom = flag.String("resume-from", "", "play the second process of TestResumeInNewProcess")
)

// A pause is a run after five steps, and the weights that five more must give.
type pause struct {
	Solver         []byte
	Weights, Final []float64
}

func pauseOf[T graph.Float](t *testing.T, w row) pause {
	r := regression[T](t, onMachine)
	s := w.make(r.cost, 12, nil)
	p := pause{Weights: r.train(s, 5).values(), Solver: []byte(saved(t, s))}
	whole := regression[T](t, onMachine)
	p.Final = whole.train(w.make(whole.cost, 12, nil), 10).values()
	return p
}

func resume[T graph.Float](t *testing.T, w row, p pause) []float64 {
	r := regression[T](t, onMachine)
	s := w.make(r.cost, 12, nil)
	succeed(t, s.UnmarshalBinary(p.Solver))
	if p.Solver[len("basin solver\n")] == formatVersion && saved(t, s) != string(p.Solver) {
		t.Fatal("saving what was loaded gives other bytes")
	}
	r.setValues(p.Weights)
	r.batch = 5
	return r.train(s, 5).values()
}

func pausePath(dir string, w row) string { return filepath.Join(dir, w.name+".json") }

func writePauses(t *testing.T, dir string, w row) {
	data, err := json.Marshal([]pause{pauseOf[float32](t, w), pauseOf[float64](t, w)})
	succeed(t, err)
	succeed(t, os.WriteFile(pausePath(dir, w), append(data, '\n'), 0o644))
}

func readPauses(t *testing.T, dir string, w row) (single, double pause) {
	data, err := os.ReadFile(pausePath(dir, w))
	succeed(t, err)
	succeed(t, json.Unmarshal(data, &[]*pause{&single, &double}))
	return single, double
}

func TestResumeInNewProcess(t *testing.T) {
	if *resumeFrom != "" {
		eachRow(t, func(t *testing.T, w row) {
			single, double := readPauses(t, *resumeFrom, w)
			sameBits(t, resume[float32](t, w, single), single.Final)
			sameBits(t, resume[float64](t, w, double), double.Final)
		})
		return
	}
	dir := t.TempDir()
	eachRow(t, func(t *testing.T, w row) { writePauses(t, dir, w) })
	self, err := os.Executable()
	succeed(t, err)
	child := exec.Command(self, "-test.run=^TestResumeInNewProcess$", "-resume-from="+dir)
	out, err := child.CombinedOutput()
	if child.ProcessState == nil {
		t.Skip("cannot start a process here, as under an emulator:", err)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

const formatVersion = 3

// The samples were written by earlier releases, perhaps on another kind of processor.
func TestSampleCheckpointsStillResume(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		for version := 1; version <= formatVersion; version++ {
			dir := fmt.Sprint("testdata/checkpoints/v", version)
			if missing := !exists(pausePath(dir, w)); missing && version < formatVersion {
				continue
			} else if missing && *update {
				writePauses(t, dir, w)
			}
			single, double := readPauses(t, dir, w)
			if version < formatVersion && strings.HasPrefix(w.name, "PowerHP") && w.name != "PowerHP-raw" {
				carriesOn[float32](t, w, single)
				carriesOn[float64](t, w, double)
				continue
			}
			near(t, resume[float32](t, w, single), single.Final, 1e-3)
			near(t, resume[float64](t, w, double), double.Final, 1e-9)
		}
	})
}

// A run that was paused under the paper's Hessian takes steps of the same size with the Fisher matrix.
func TestZoVHCarriesOnWithTheFisherMatrix(t *testing.T) {
	fisher := row{name: "ZoVH", make: func(loss *gorgonia.Node, steps int, _ solvers.Schedule) solver {
		return &solvers.ZoVH{Loss: loss, Steps: steps, Seed: 1}
	}}
	_, p := readPauses(t, "testdata/checkpoints/v1", fisher)
	if ratio := floats.Distance(p.Weights, resume[float64](t, fisher, p), 2) / floats.Distance(p.Weights, p.Final, 2); !(0.5 < ratio && ratio < 2) || ratio == 1 {
		t.Errorf("it moved %g times as far as with the Hessian", ratio)
	}
}

// carriesOn checks a run that was paused under another rule: it keeps its counts, and ends where its schedules do.
func carriesOn[T graph.Float](t *testing.T, w row, p pause) {
	r := regression[T](t, onMachine)
	s := w.make(r.cost, 12, nil)
	succeed(t, s.UnmarshalBinary(p.Solver))
	r.setValues(p.Weights)
	r.batch = 5
	paused, before := s.(reporter).Report(), r.validate()
	if paused.Backward == 0 || paused.Backward%5 != 0 {
		t.Fatalf("after five steps: %+v", paused)
	}
	if after, now := r.train(s, 7).validate(), s.(reporter).Report(); !(after < before) || now.Forward != paused.Forward/5*12 {
		t.Fatalf("the cost went from %v to %v, and the report from %+v to %+v", before, after, paused, now)
	}
}

func TestCheckpointRewindsAUsedSolver(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		for _, at := range []int{0, 3} {
			r := regression[float64](t, l)
			s := w.on(r.cost)
			weights, state := r.train(s, at).values(), saved(t, s)
			want := r.train(s, 4).values()
			succeed(t, s.UnmarshalBinary([]byte(state)))
			r.setValues(weights)
			r.batch = at
			sameBits(t, r.train(s, 4).values(), want)
		}
	})
}

func resealed(data []byte) []byte {
	body := data[: len(data)-crc32.Size : len(data)-crc32.Size]
	return binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}

func TestBadCheckpointIsRefused(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		r := regression[float32](t, onMachine)
		s := w.on(r.cost)
		r.train(s, 5)
		good := saved(t, s)
		for i := range good {
			flipped := []byte(good)
			flipped[i] ^= 0x10
			failWith(t, s.UnmarshalBinary(flipped), "checkpoint")
			failWith(t, s.UnmarshalBinary([]byte(good[:i])), "checkpoint")
		}
		newer := []byte(good)
		newer[len("basin solver\n")] = formatVersion + 1
		failWith(t, s.UnmarshalBinary(resealed(newer)), fmt.Sprint("format ", formatVersion+1))
		var other solver = &solvers.Adam{}
		if fmt.Sprintf("%T", s) == "*solvers.Adam" {
			other = &solvers.AdamW{}
		}
		failWith(t, other.UnmarshalBinary([]byte(good)), "another solver")
		if saved(t, s) != good {
			t.Fatal("a refused checkpoint changed the solver")
		}

		succeed(t, s.UnmarshalBinary([]byte(good)))
		failWith(t, r.step(s, r.weights[0]), "the checkpoint is for")
		failWith(t, regression[float64](t, onMachine).step(s), "float")
		r.train(s, 1)
	})
}

// A checksum is no guard against a file that was edited and sealed again.
func TestForgedCheckpointDoesNotPanic(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		r := regression[float32](t, onMachine)
		s := w.on(r.cost)
		weights, good := r.train(s, 5).values(), saved(t, s)
		refused := 0
		for i := range len(good) - crc32.Size {
			for _, value := range []byte{0, 1, 0x7f} {
				forged := []byte(good)
				forged[i] = value
				if s.UnmarshalBinary(resealed(forged)) != nil {
					refused++
				} else if i%8 == (len("basin solver\n")+int(good[len("basin solver\n")+8]))%8 { // the low byte of a field
					r.setValues(weights)
					_ = r.step(s) // it may fail or succeed
				}
			}
		}
		if refused == 0 {
			t.Fatal("no forgery was refused")
		}
	})
}

// A full writer takes so many bytes, and then fails.
type full struct{ room int }

func (f *full) Write(data []byte) (int, error) {
	n := min(len(data), f.room)
	if f.room -= n; n < len(data) {
		return n, errors.New("no room")
	}
	return n, nil
}

func TestWriteToMatchesMarshalBinary(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		r := regression[float32](t, onMachine)
		s := w.on(r.cost)
		r.train(s, 3)
		var got strings.Builder
		n, err := s.WriteTo(&got)
		if err != nil || got.String() != saved(t, s) || int(n) != got.Len() {
			t.Fatalf("wrote %d bytes with error %v", n, err)
		}
		for _, room := range []int{0, got.Len() / 2, got.Len() - 1} {
			n, err := s.WriteTo(&full{room})
			if failWith(t, err, "no room"); int(n) != room {
				t.Errorf("reported %d bytes of %d", n, room)
			}
		}
	})
}

func TestWriteToMakesNoCopy(t *testing.T) {
	const dim = 1 << 20
	x, model := freeVector(slices.Repeat([]float32{1}, dim))
	s := &solvers.SAM{Loss: must(gorgonia.Sum(must(gorgonia.Square(x)))), Base: &solvers.Adam{}}
	takeSteps(t, s, model, 1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	n, err := s.WriteTo(io.Discard)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || n < 8*dim || used > dim {
		t.Fatalf("wrote %d bytes with error %v, and allocated %d", n, err, used)
	}
	succeed(t, s.UnmarshalBinary([]byte(saved(t, s))))
}
