package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/basinopt/basin/internal/replace"
)

const (
	everyCluster = "all"
	// clustersFile tells where the folder's latest jobs may have gone. It is absent if that is this machine's own cluster.
	clustersFile   = "clusters"
	clustersHeader = "basin clusters 1\n"
	// defaultArraySize is Slurm's own default for MaxArraySize.
	defaultArraySize = 1001
)

// cutClusters takes out --clusters, of which --cluster is another name.
func cutClusters(args []string) (value string, rest []string) {
	return cutOption(args, "--clusters", len("--cluster"), "-M")
}

// named returns the chain's --clusters: empty, one name, several with commas between, or "all".
// The order is sbatch's own.
func (c *Chain) named() string {
	option, _ := cutClusters(unbundle(c.Options))
	return cmp.Or(c.cluster, option, os.Getenv("SLURM_CLUSTERS"), os.Getenv("SBATCH_CLUSTERS"))
}

// candidates returns the clusters to which the chain may go, one by one, as scontrol takes no list.
func (c *Chain) candidates(ctx context.Context) ([]string, error) {
	if c.named() != everyCluster {
		return strings.Split(c.named(), ","), nil
	}
	out, err := call(ctx, "", "sacctmgr", "--noheader", "--parsable2", "list", "clusters", "format=Cluster,ControlPort")
	var names []string
	for line := range strings.Lines(out) {
		// A cluster whose controller has not registered takes no job.
		if name, port, _ := strings.Cut(strings.TrimSpace(line), "|"); port != "0" {
			names = append(names, name)
		}
	}
	return names, err
}

// clustersUsed returns the clusters on which the folder may have jobs.
func (c *Chain) clustersUsed(ctx context.Context) ([]string, error) {
	clusters, err := c.candidates(ctx)
	if err != nil || c.cluster != "" {
		return clusters, err
	}
	path := filepath.Join(c.Dir, clustersFile)
	text, err := os.ReadFile(path)
	recorded, known := strings.CutPrefix(string(text), clustersHeader)
	if err == nil && !known {
		return nil, fmt.Errorf("%s is damaged, or from a newer basin; remove it once no job of this folder is left", path)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for name := range strings.SplitSeq(strings.TrimSpace(recorded), "\n") {
		if !slices.Contains(clusters, name) {
			clusters = append(clusters, name)
		}
	}
	return clusters, nil
}

// record notes the candidates before any job is sent, so that a submit without --clusters still finds the jobs.
func (c *Chain) record(ctx context.Context) error {
	path := filepath.Join(c.Dir, clustersFile)
	if c.named() == "" {
		return os.RemoveAll(path)
	}
	clusters, err := c.candidates(ctx)
	if err != nil {
		return err
	}
	return replace.File(path, []byte(clustersHeader+strings.Join(clusters, "\n")+"\n"))
}

// join settles the chain on the cluster that has the folder's jobs, unless the user names others.
func (c *Chain) join(ctx context.Context, cluster string) error {
	clusters, err := c.candidates(ctx)
	if err == nil && c.named() != "" && !slices.Contains(clusters, cluster) {
		return fmt.Errorf("%s has jobs%s: let them end, or submit there", filepath.Dir(c.Dir), cmp.Or(On(cluster), " on this machine's own cluster"))
	}
	c.cluster = cluster
	return err
}

var (
	maxArraySize  = regexp.MustCompile(`(?m)^MaxArraySize\s*= (\d+)`)
	maxArrayTasks = regexp.MustCompile(`\bmax_array_tasks=(\d+)`)
)

// MaxTask returns the highest index of an array that is allowed wherever the chain may go.
func (c *Chain) MaxTask(ctx context.Context) int {
	limit := math.MaxInt
	clusters, _ := c.candidates(ctx)
	for _, cluster := range clusters {
		config, _ := call(ctx, cluster, "scontrol", "show", "config") // sbatch will report a cluster that is down
		if m := maxArraySize.FindStringSubmatch(config); m != nil {
			size, _ := strconv.Atoi(m[1])
			limit = min(limit, size-1)
		}
		if m := maxArrayTasks.FindStringSubmatch(config); m != nil {
			tasks, _ := strconv.Atoi(m[1])
			limit = min(limit, tasks)
		}
	}
	if limit == math.MaxInt {
		return defaultArraySize - 1
	}
	return max(limit, 1)
}

// On returns the words that say where a job is, or none for this machine's own cluster.
func On(cluster string) string {
	if cluster == "" {
		return ""
	}
	return " on the cluster " + cluster
}

// CancelCommand returns what a user types to cancel jobs.
func CancelCommand(cluster string, ids []string) string {
	words := []string{"scancel"}
	if cluster != "" {
		words = append(words, "--clusters="+cluster)
	}
	return quote(append(words, ids...)...)
}
