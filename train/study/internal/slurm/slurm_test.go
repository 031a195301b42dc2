package slurm

import (
	"os/exec"
	"strings"
	"testing"
)

func TestWordsReachTheCommandUnchanged(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("no shell")
	}
	words := []string{"a b", "it's", "$(echo x)", "`echo x`", "", "*", "two\n#SBATCH lines", `back\slash`, "~"}
	job := Job{Command: append([]string{"printf", "[%s]"}, words...), Tasks: []int{3}, Shards: 7}
	sh := exec.Command("sh", "-c", job.script())
	sh.Env = append(sh.Environ(), "SLURM_ARRAY_TASK_ID=3")
	got, err := sh.Output()
	if want := "[" + strings.Join(words, "][") + "][--shard][3/7]"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestTheUsersDependencyJoinsOurs(t *testing.T) {
	for options, want := range map[string]string{
		"":                             "--dependency=afterany:7:8",
		"--dependency=afterok:1":       "--dependency=afterok:1,afterany:7:8",
		"--time=5 --depend singleton":  "--dependency=singleton,afterany:7:8",
		"-d afterok:1":                 "--dependency=afterok:1,afterany:7:8",
		"-dafterok:1 --deadline=never": "--dependency=afterok:1,afterany:7:8",
		"-d afterok:1?afterok:2":       "--dependency=afterany:7:8",
	} {
		args := (&Chain{Options: strings.Fields(options)}).arguments(Job{After: []string{"7", "8"}})
		if rest := strings.Join(args[1:], " "); args[0] != want || strings.Contains(rest, "after") || strings.Contains(rest, "singleton") {
			t.Errorf("%q: got %q", options, args)
		}
	}
}

func TestRanges(t *testing.T) {
	if got, want := ranges([]int{1, 2, 3, 5, 8, 9}), "1-3,5,8-9"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
