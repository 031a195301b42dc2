package main

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const smallStudy = `
problems: ["phase-retrieval:d=8,m=32"]
solvers: [powerhp, sam, {solver: "sgd:rate=1e9", tune: false}]
steps: 500
trials: 40
tune: {candidates: 2, repeats: 4}
`

func studyFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "study.yaml")
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func outputOf(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// wantTablesOf checks a folder against an undisturbed run with one worker.
func wantTablesOf(t *testing.T, spec, dir string) {
	t.Helper()
	plain := t.TempDir()
	outputOf(t, "basin", "study", "run", spec, "--out", plain, "--workers", "1")
	for _, name := range []string{"trials.csv", "summary.csv"} {
		want, _ := os.ReadFile(filepath.Join(plain, name))
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s differs: %v", name, err)
		}
	}
}

func savedLines(dir string) (n int) {
	files, _ := filepath.Glob(filepath.Join(dir, "results", "*.jsonl"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		n += max(0, bytes.Count(content, []byte("\n"))-1)
	}
	return n
}

func TestStudySurvivesKills(t *testing.T) {
	needsCommand(t)
	spec, dir := studyFile(t, smallStudy), t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	killed := 0
	for range 20 {
		before := savedLines(dir)
		run := exec.Command("basin", "study", "run", spec, "--out", dir, "--workers", "2")
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		ended := make(chan error, 1)
		go func() { ended <- run.Wait() }()
		// Most kills wait for some progress, so that they fall all through the study on any machine.
		for wanted := before + random.IntN(6); len(ended) == 0 && savedLines(dir) < wanted; {
			time.Sleep(200 * time.Microsecond)
		}
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		_ = run.Process.Kill() // it may have ended
		if <-ended != nil {
			killed++
		}
	}
	if t.Logf("%d kills left %d trials saved", killed, savedLines(dir)); killed < 5 {
		t.Fatal("the study ended before it could be disturbed")
	}
	outputOf(t, "basin", "study", "run", spec, "--out", dir, "--workers", "2")
	if n := savedLines(dir); n != 136 {
		t.Errorf("%d trials were saved, want each of 136 once", n)
	}
	wantTablesOf(t, spec, dir)
}

// The test never submits to a cluster that happens to be there: run it under scripts/slurm-local.sh.
func TestSlurm(t *testing.T) {
	needsCommand(t)
	if config, _ := os.ReadFile(os.Getenv("SLURM_CONF")); !bytes.HasPrefix(config, []byte("ClusterName=basin\n")) {
		t.Skip("no local Slurm")
	}
	t.Run("chain", slurmChain)
	t.Run("options", slurmOptions)
	t.Run("refusal", slurmRefusal)
}

// slurmOptions submits from where "go run" keeps a program, which is gone when the jobs start.
func slurmOptions(t *testing.T) {
	program := filepath.Join(t.TempDir(), "go-build123", "basin")
	installed, _ := exec.LookPath("basin")
	if err := os.Mkdir(filepath.Dir(program), 0o777); err != nil {
		t.Fatal(err)
	}
	outputOf(t, "cp", "-L", installed, program)
	first := strings.TrimSpace(outputOf(t, "sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true"))
	spec, dir := studyFile(t, smallStudy), t.TempDir()
	outputOf(t, program, "study", "submit", spec, "--out", dir, "--tasks", "2", "--concurrent", "1", "--", "--dependency", "afterok:"+first)
	if err := os.Remove(program); err != nil {
		t.Fatal(err)
	}
	queue := outputOf(t, "squeue", "--noheader", "--format=%i %E")
	if strings.Count(queue, "afterok:"+first) != 3 || strings.Count(queue, "afterany:") != 2 || strings.Count(queue, "[1-2%1]") != 2 {
		t.Errorf("want both dependencies, and one task at a time:\n%s", queue)
	}
	outputOf(t, "scontrol", "release", first)
	if out := outputOf(t, "basin", "study", "submit", spec, "--out", dir, "--wait"); strings.Contains(out, "Submitted") {
		t.Errorf("waiting submitted more:\n%s", out)
	}
	wantTablesOf(t, spec, dir)
}

// slurmRefusal has an sbatch of its own refuse the second job, since a real limit needs an accounting database.
func slurmRefusal(t *testing.T) {
	sbatch, _ := exec.LookPath("sbatch")
	shims := t.TempDir()
	script := "#!/bin/sh\ncase $* in *basin-trials*) echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; exit 1;; esac\nexec " + sbatch + ` "$@"`
	if err := os.WriteFile(filepath.Join(shims, "sbatch"), []byte(script), 0o777); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", shims+":"+os.Getenv("PATH"))
	out, err := exec.Command("basin", "study", "submit", studyFile(t, smallStudy), "--out", t.TempDir(), "--", "--hold").CombinedOutput()
	if queue := outputOf(t, "squeue", "--noheader"); err == nil || queue != "" || !bytes.Contains(out, []byte("--tasks below")) {
		t.Errorf("%v: %s\nqueue: %s", err, out, queue)
	}
}

func slurmChain(t *testing.T) {
	spec, dir := studyFile(t, smallStudy), filepath.Join(t.TempDir(), `it's 100%j $(false)`)
	submitted := outputOf(t, "basin", "study", "submit", spec, "--out", dir, "--tasks", "3", "--", "--hold", "--time=5")
	jobs := regexp.MustCompile(`as job (\d+)`).FindAllStringSubmatch(submitted, -1)
	if len(jobs) != 3 {
		t.Fatalf("want jobs for tuning, trials and the report:\n%s", submitted)
	}
	queue := func() string { return outputOf(t, "squeue", "--noheader", "--array", "--format=%j %K %E") }
	before := queue()
	if again := outputOf(t, "basin", "study", "submit", spec, "--out", dir); !strings.Contains(again, "Already queued") || queue() != before {
		t.Errorf("a second submit changed the queue:\n%s%s", again, queue())
	}
	if out, err := exec.Command("basin", "study", "submit", studyFile(t, smallStudy+"seed: 2"), "--out", dir).CombinedOutput(); err == nil || !bytes.Contains(out, []byte("scancel")) {
		t.Errorf("another study joined the queue: %s", out)
	}
	outputOf(t, "scancel", jobs[0][1]+"_1", jobs[1][1]+"_2")
	if plan := outputOf(t, "basin", "study", "submit", spec, "--out", dir, "--dry-run"); strings.Count(plan, "sbatch") != 2 ||
		!strings.Contains(plan, "--array=1)") || !strings.Contains(plan, "--array=2)") || !strings.Contains(plan, "afterany:"+jobs[0][1]+":") {
		t.Errorf("want only the cancelled tasks, the trials after all tuning:\n%s", plan)
	}
	outputOf(t, "scontrol", "release", jobs[0][1], jobs[1][1], jobs[2][1])
	for deadline := time.Now().Add(3 * time.Minute); outputOf(t, "squeue", "--noheader") != ""; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still queued:\n%s", outputOf(t, "squeue"))
		}
	}
	if status := outputOf(t, "basin", "study", "status", dir); !strings.Contains(status, " 40 left") {
		t.Fatalf("want a third of the trials left:\n%s", status)
	}
	if logs, _ := os.ReadDir(filepath.Join(dir, "slurm")); len(logs) != 4+5 {
		t.Errorf("want three scripts, the study and five logs: %v", logs)
	}
	if plan := outputOf(t, "basin", "study", "submit", spec, "--out", dir, "--tasks", "3", "--dry-run"); !strings.Contains(plan, "--array=2)") || strings.Contains(plan, "basin-tune") {
		t.Errorf("want only the cancelled task again:\n%s", plan)
	}
	outputOf(t, "basin", "study", "submit", spec, "--out", dir, "--tasks", "3", "--wait")
	wantTablesOf(t, spec, dir)

	if plan := outputOf(t, "basin", "study", "submit", studyFile(t, "problems: quadratic\nsolvers: sgd\ntrials: 5000"),
		"--out", t.TempDir(), "--tasks", "5000", "--dry-run"); !strings.Contains(plan, "--array=1-1000)") {
		t.Errorf("want the cluster's largest array:\n%s", plan)
	}
}
