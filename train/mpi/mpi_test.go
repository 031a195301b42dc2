//go:build linux && (amd64 || arm64)

package mpi

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/internal/launcher/launchertest"
)

// TestMain makes this binary a rank, if it is given a scenario.
func TestMain(m *testing.M) {
	if scenario := os.Getenv("SCENARIO"); scenario == "" {
		m.Run()
	} else if err := play(scenario); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func play(scenario string) error {
	w, err := Join()
	if err != nil {
		return err
	}
	if scenario == "desert" && w.Rank() == 1 {
		_ = w.Close() // it fails when the other gives up
		return nil
	}
	rank := w.Rank()
	all, data := make([]byte, 2*w.Size()), slices.Repeat([]byte{byte(7 + rank)}, 5<<20)
	single, double := slices.Repeat([]float32{0.5 + float32(rank)}, 5<<20), []float64{1, 1e-12 * float64(rank)}
	if err := errors.Join(w.AllGather(all, []byte{byte(rank), 9}), w.Broadcast(data), w.SumFloat32(single), w.SumFloat64(double)); err != nil {
		return err
	}
	_, again := Join()
	fmt.Printf("%d %d: %v %v %v %.3g %v; %v\n", rank, w.LocalRank(), all, slices.Compact(data), slices.Compact(single), double, recovers(), again)
	return errors.Join(w.Close(), w.Close())
}

// recovers needs Go's own handler of SIGSEGV.
func recovers() (recovered bool) {
	defer func() { recovered = recover() != nil }()
	var w *World
	return w.Rank() > 0
}

func TestMPIExchanges(t *testing.T) {
	launchertest.Each(t, func(t *testing.T, l launchertest.Launcher) {
		t.Parallel()
		launch := func(ranks int, env ...string) (string, error) {
			command := l.Command(t, ranks, os.Args[0])
			command.Env = append(command.Env, env...)
			out, err := command.CombinedOutput()
			return string(out), err
		}
		out, err := launch(3, "SCENARIO=exchange")
		for rank := range 3 {
			if want := fmt.Sprintf("%d %[1]d: [0 9 1 9 2 9] [7] [4.5] [3 3e-12] true; mpi: this process has joined before\n", rank); err != nil || !strings.Contains(out, want) {
				t.Fatalf("%v: %s\nlacks %s", err, out, want)
			}
		}
		if out, err := launch(2, "SCENARIO=desert"); err == nil || !strings.Contains(out, errDeserted.Error()) {
			t.Errorf("a rank that leaves: %v: %s", err, out)
		}
		if out, err := launch(2, "SCENARIO=exchange", libraryVariable+"="+l.OtherLibrary); err == nil || strings.Contains(out, "joined before") {
			t.Errorf("the other MPI's library: %v: %s", err, out)
		}
	})
}

func TestJoinNeedsALauncherThatConnects(t *testing.T) {
	for _, name := range []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK", "SLURM_STEP_NUM_TASKS"} {
		t.Setenv(name, "")
	}
	wantError := func(want string) {
		t.Helper()
		if _, err := Join(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
	wantError("neither mpirun nor srun")
	t.Setenv("SLURM_PROCID", "0")
	t.Setenv("SLURM_STEP_NUM_TASKS", "2")
	wantError("--mpi=pmix")
	t.Setenv("PMIX_RANK", "0")
	t.Setenv(libraryVariable, filepath.Join(t.TempDir(), "libnone.so"))
	wantError("cannot load")
}

// TestMPIHeaders has each MPI's compiler hold the binding to its mpi.h. C++ can take a function's type apart.
func TestMPIHeaders(t *testing.T) {
	program := `#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <cstdint>
#include <cstdio>
#include <type_traits>
// What Go passes: an int32, an address, the address of an int32, a uintptr, or the address of one.
template <class T> constexpr bool handle = std::is_pointer_v<T> || std::is_same_v<T, int>;
template <class T> constexpr bool fits(char kind) {
	using To = std::remove_pointer_t<T>;
	bool pointer = std::is_pointer_v<T>;
	return kind == 'i' ? std::is_same_v<T, int> : kind == 'p' ? pointer : kind == 'I' ? std::is_same_v<T, int *> : kind == 'h' ? handle<T> : pointer && handle<To>;
}
template <class... A> constexpr bool takes(int (*)(A...), const char *kinds) { return ((*kinds && fits<A>(*kinds++)) && ...) && !*kinds; }
`
	kinds := map[string]string{"int32": "i", "unsafe.Pointer": "p", "*uint8": "p", "*int32": "I", "uintptr": "h", "*uintptr": "H"}
	l := new(library)
	for name, field := range l.functions() {
		var signature string
		for in := range reflect.TypeOf(field).Elem().Ins() {
			signature += kinds[in.String()]
		}
		program += fmt.Sprintf("static_assert(takes(%s, %q));\n", name, signature)
	}
	program += fmt.Sprintf("static_assert(MPI_THREAD_SERIALIZED == %d && MPI_MAX_ERROR_STRING <= %d && MPI_SUCCESS == 0);\nint main() {\n", threadSerialized, maxErrorString)
	for name, c := range l.constants() {
		open := fmt.Sprint(c.openMPI)
		if c.symbol != "" {
			open = "&" + c.symbol
		}
		check := func(value string) string {
			return fmt.Sprintf("if ((uintptr_t)%s != (uintptr_t)%s) puts(%[1]q);\n", name, value)
		}
		program += "#ifdef OPEN_MPI\n" + check(open) + "#else\n" + check(fmt.Sprint(c.mpich, "u")) + "#endif\n"
	}
	for _, name := range []string{"openmpi", "mpich"} {
		t.Run(name, func(t *testing.T) {
			compiler, err := exec.LookPath("mpicxx." + name)
			if err != nil {
				t.Skip(err)
			}
			binary := filepath.Join(t.TempDir(), "check")
			compile := exec.Command(compiler, "-std=c++17", "-o", binary, "-x", "c++", "-", "-x", "none")
			compile.Stdin = strings.NewReader(program + "}\n")
			if out, err := compile.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			if out, err := exec.Command(binary).CombinedOutput(); err != nil || len(out) > 0 {
				t.Errorf("%v; these constants are wrong:\n%s", err, out)
			}
		})
	}
}
