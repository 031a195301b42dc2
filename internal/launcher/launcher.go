// Package launcher tells from the environment whether mpirun or srun has started this process.
package launcher

import (
	"os"
	"strconv"
)

// A Protocol is the way in which a launcher introduces its processes to each other.
type Protocol int

// The protocols.
const (
	None Protocol = iota // srun with --mpi=none
	PMI                  // MPICH's mpirun, and srun with --mpi=pmi2
	PMIx                 // Open MPI's mpirun, and srun with --mpi=pmix
)

// A Launch is what the launcher says of this process. Its Size is 0 if there is no launcher.
type Launch struct {
	Rank, Size int
	Protocol   Protocol
}

// Find reads the environment. mpirun may start its helpers with srun, so its own variables come first.
func Find() Launch {
	slurm := None
	if os.Getenv("PMIX_RANK") != "" {
		slurm = PMIx
	}
	for _, l := range []struct {
		rank, size string
		protocol   Protocol
	}{
		{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", PMIx},
		{"PMI_RANK", "PMI_SIZE", PMI},
		{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", slurm}, // unlike SLURM_NTASKS, a batch script does not have it
	} {
		rank, rankErr := strconv.Atoi(os.Getenv(l.rank))
		size, sizeErr := strconv.Atoi(os.Getenv(l.size))
		if rankErr == nil && sizeErr == nil {
			return Launch{rank, size, l.protocol}
		}
	}
	return Launch{}
}
