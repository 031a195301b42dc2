package main

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/internal/collective"
	"github.com/basinopt/basin/internal/launcher"
	"github.com/basinopt/basin/train"
)

// A world is an *mpi.World, which a static build lacks.
type world interface {
	train.Communicator
	LocalRank() int
	Cores() int
	Close() error
}

// rankFlags is this process's part in a run of several. It is zero without --mpi.
type rankFlags struct {
	ranks     *collective.Group
	localRank int // among the ranks on this machine
}

// addMPI adds --mpi to a command that has its RunE.
func (f *runFlags) addMPI(command *cobra.Command) {
	const name = "mpi"
	shared := command.Flags().Bool(name, false, "share the run among the processes that mpirun or srun has started")
	alone := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if *shared {
			return f.onRanks(command, func() error { return alone(command, args) })
		}
		if size := launcher.Find().Size; size > 1 && !command.Flags().Changed(name) {
			return usage(fmt.Errorf("mpirun or srun started %d processes; give --mpi for them to share one run, or --mpi=false for each to make its own", size))
		}
		return alone(command, args)
	}
}

// onRanks calls run on every rank. Rank 0 speaks for all, in its exit status too: if another failed first, the launcher would cut it short.
func (f *runFlags) onRanks(command *cobra.Command, run func() error) error {
	w, err := joinWorld()
	if err != nil {
		return err
	}
	f.ranks, f.localRank = collective.New(w), w.LocalRank()
	f.options.Ranks, f.options.Threads = f.ranks.Lend(), cmp.Or(f.options.Threads, w.Cores())
	if w.Rank() > 0 {
		command.SetOut(io.Discard)
		command.SetErr(io.Discard)
	}
	if err = f.ranks.Agree(run()); w.Rank() > 0 && f.ranks.Failed() {
		err = nil
	}
	return cmp.Or(err, w.Close())
}

// openEarlier finds the run in --out, as rank 0 sees it.
func (f *runFlags) openEarlier() error {
	if f.ranks == nil {
		return f.readEarlier()
	}
	var text bytes.Buffer
	if f.ranks.Rank() == 0 {
		if err := cmp.Or(f.readEarlier(), gob.NewEncoder(&text).Encode(f.earlier.SavedRun)); err != nil {
			return err
		}
	}
	received, err := f.ranks.Broadcast(text.Bytes())
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(received)).Decode(&f.earlier.SavedRun)
}

// leaveFolder has a rank other than 0 forget --out, which its machine may not have.
func (f *runFlags) leaveFolder() {
	if f.ranks.Rank() == 0 {
		return
	}
	f.options.Checkpoint.Dir, f.options.Checkpoint.Overwrite = "", false
	if f.options.Scratch != "" {
		f.options.Scratch = os.TempDir()
	}
}
