package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// browse returns a page as Chromium has built it, and the addresses that the page asked for.
func browse(t *testing.T, page []byte) (dom string, requests []string) {
	t.Helper()
	dir := t.TempDir()
	path, logPath := filepath.Join(dir, "page.html"), filepath.Join(dir, "net.json")
	if err := os.WriteFile(path, page, 0o666); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + filepath.Join(dir, "profile"), "--log-net-log=" + logPath, "--dump-dom", "file://" + path,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root otherwise
	}
	out, err := exec.CommandContext(t.Context(), "chromium", args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	log, err := os.ReadFile(logPath)
	if err != nil {
		t.Fatal(err)
	}
	// The log has an event a line. The browser's own requests have no page as their initiator.
	for line := range bytes.Lines(log) {
		var event struct {
			Params struct{ URL, Initiator string }
		}
		if json.NewDecoder(bytes.NewReader(line)).Decode(&event) == nil && (event.Params.Initiator == "null" || strings.HasPrefix(event.Params.Initiator, "file:")) {
			requests = append(requests, event.Params.URL)
		}
	}
	return string(out), requests
}

func TestReportInBrowser(t *testing.T) {
	needsCommand(t)
	if _, err := exec.LookPath("chromium"); err != nil || testing.Short() {
		t.Skip("needs chromium, and a few seconds")
	}
	const image = `<img src=http://report.invalid/x.png>`
	dir := t.TempDir()
	outputOf(t, "basin", "study", "run", "--out", dir, studyFile(t, `
title: </title><b>x</b>
problems: [{name: "`+image+`", problem: "quadratic:d=3"}]
solvers: [{name: <b>x</b>, solver: sgd}, {name: "</svg><script>document.write(1)</script>", solver: adam}]
steps: 10
trials: 2
tune: {candidates: 2, trials: 1}`))
	page, err := os.ReadFile(filepath.Join(dir, "report.html"))
	if err != nil {
		t.Fatal(err)
	}
	// Without its security policy, which would hide a request rather than show that there is none.
	page = regexp.MustCompile(`<meta http-equiv[^>]*>`).ReplaceAll(page, nil)
	dom, requests := browse(t, page)
	if len(requests) > 0 {
		t.Errorf("the report asked for %q", requests)
	}
	if live := regexp.MustCompile(`<(b|img|script)\b`).FindString(dom); live != "" || !strings.Contains(dom, "&lt;b&gt;x&lt;/b&gt;</text>") {
		t.Errorf("a name became markup (%q), or is missing from the figures", live)
	}
	if _, requests := browse(t, append(page, image...)); len(requests) == 0 {
		t.Error("this test does not notice a request")
	}
}
