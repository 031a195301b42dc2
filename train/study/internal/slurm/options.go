package slurm

import (
	"regexp"
	"slices"
	"strings"
)

// switches are sbatch's short options that take no value.
const switches = "hHOQsvVW"

// unbundle writes -QHMname as -Q -H -Mname.
func unbundle(args []string) (apart []string) {
	for _, arg := range args {
		for len(arg) > 2 && arg[0] == '-' && strings.Contains(switches, arg[1:2]) {
			apart, arg = append(apart, arg[:2]), "-"+arg[2:]
		}
		apart = append(apart, arg)
	}
	return apart
}

// withoutQuiet drops the option that keeps sbatch from telling a job's number.
func withoutQuiet(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return arg == "-Q" || len(arg) >= len("--qu") && strings.HasPrefix("--quiet", arg)
	})
}

// withGPU adds a card to the resources that the user's arguments ask for, unless they have one, or a share of one.
func withGPU(args []string) []string {
	resources, rest := cutOption(args, "--gres", len("--gres"), "--gres=")
	if asksForGPU.MatchString(resources) || slices.ContainsFunc(args, gpuOption.MatchString) {
		return args
	}
	return append(rest, strings.TrimSuffix("--gres=gpu:1,"+resources, ",")) // sbatch keeps only the last --gres
}

var (
	asksForGPU = regexp.MustCompile(`\b(gpu|shard|mps)\b`)
	gpuOption  = regexp.MustCompile(`^(-G|--gpus)`)
)

// cutOption takes an option out of sbatch's arguments, in any of its spellings, and returns its last value.
// sbatch accepts the long name cut down to shortest characters.
func cutOption(args []string, long string, shortest int, short string) (value string, rest []string) {
	for i := 0; i < len(args); i++ {
		name, joined, hasValue := strings.Cut(args[i], "=")
		switch isLong := len(name) >= shortest && strings.HasPrefix(long, name); {
		case isLong && hasValue:
			value = joined
		case (isLong || args[i] == short) && i+1 < len(args):
			i++
			value = args[i]
		case len(args[i]) > len(short) && strings.HasPrefix(args[i], short):
			value = args[i][len(short):]
		default:
			rest = append(rest, args[i])
		}
	}
	return value, rest
}
