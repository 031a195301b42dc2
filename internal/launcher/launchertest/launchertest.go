// Package launchertest starts ranks on this machine under the real launchers, by the names that Debian gives them.
package launchertest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// A Launcher is a command that starts ranks.
type Launcher struct {
	Name string
	// OtherLibrary is that of the MPI which does not belong to it.
	OtherLibrary string

	args []string
}

// Each runs a subtest for each launcher, and skips those that are not installed. srun needs scripts/slurm-local.sh.
func Each(t *testing.T, test func(*testing.T, Launcher)) {
	const openMPI, mpich = "libmpi.so.40", "libmpich.so.12"
	for _, l := range []Launcher{
		{"openmpi", mpich, []string{"mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"}},
		{"mpich", openMPI, []string{"mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1"}},
		{"srun-pmix", mpich, []string{"srun", "--overcommit", "--mpi=pmix"}},
		{"srun-pmi2", openMPI, []string{"srun", "--overcommit", "--mpi=pmi2"}},
	} {
		t.Run(l.Name, func(t *testing.T) {
			if _, err := exec.LookPath(l.args[0]); err != nil {
				t.Skip(err)
			}
			if config, _ := os.ReadFile(os.Getenv("SLURM_CONF")); l.args[0] == "srun" && !bytes.HasPrefix(config, []byte("ClusterName=basin\n")) {
				t.Skip("it runs under scripts/slurm-local.sh")
			}
			test(t, l)
		})
	}
}

// Command returns one that runs a program on so many ranks, which talk through shared memory. It is ended after three minutes.
func (l Launcher) Command(t *testing.T, ranks int, program ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, l.args[0], slices.Concat(l.args[1:], []string{"-n", strconv.Itoa(ranks)}, program)...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) } // so that it ends its ranks
	command.WaitDelay = 10 * time.Second
	command.Env = append(os.Environ(), "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_oob_tcp_if_include=lo", "UCX_TLS=self,sm")
	return command
}
