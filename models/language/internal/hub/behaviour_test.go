package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// answerWith has the hub give its first answers a status and headers.
func (h *fakeHub) answerWith(times, status int, headers ...string) {
	h.Lock()
	defer h.Unlock()
	h.answer = func(w http.ResponseWriter, _ *http.Request) bool {
		if times--; times < 0 {
			return false
		}
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		return true
	}
}

func TestABusyHubIsAskedAgain(t *testing.T) {
	h := newFakeHub(t)
	h.answerWith(attempts, http.StatusBadGateway)
	if _, err := h.get(t, "our/model", "weights"); err == nil || !strings.Contains(err.Error(), "502") || len(h.hubSaw) != attempts {
		t.Errorf("%v, after %d requests", err, len(h.hubSaw))
	}
	h.answerWith(attempts-1, http.StatusTooManyRequests)
	h.mustGet(t, "our/model")
}

func TestTheHubSaysHowLongToWait(t *testing.T) {
	for want, headers := range map[string][]string{
		"again in 7s":    {"Retry-After", "7", "RateLimit", `"resolvers";r=5;t=55`},
		"again in 55s":   {"Retry-After", "7", "RateLimit", `"resolvers";r=0;t=55`},
		"again in 4m":    {"Retry-After", time.Now().Add(290 * time.Second).UTC().Format(http.TimeFormat)},
		"Not waiting th": {"Retry-After", "99999999999999999999"},
	} {
		h := newFakeHub(t)
		h.answerWith(1, http.StatusTooManyRequests, headers...)
		ctx, cancel := context.WithCancel(t.Context())
		var notice string
		h.Notify = func(text string) { notice = text; cancel() }
		r, err := h.Repository("our/model")
		must(t, err)
		if _, err := r.File(ctx, "weights"); !errors.Is(err, context.Canceled) || !strings.Contains(notice, want) {
			t.Errorf("%q, %v; want %s", notice, err, want)
		}
	}
}

func TestSilenceTimesOut(t *testing.T) {
	h := newFakeHub(t)
	h.HeadTimeout = time.Millisecond
	h.answer = func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true }
	if _, err := h.get(t, "our/model", "weights"); err == nil || !strings.Contains(err.Error(), "HF_HUB_ETAG_TIMEOUT") {
		t.Error(err)
	}
	h, done := newFakeHub(t), make(chan struct{})
	defer close(done)
	h.DownloadTimeout, h.send = time.Millisecond, func(http.ResponseWriter, int) bool { <-done; return true }
	if _, err := h.get(t, "our/model", "weights"); err == nil || !strings.Contains(err.Error(), "HF_HUB_DOWNLOAD_TIMEOUT") {
		t.Error(err)
	}
}

func TestErrorCodesAreToldApart(t *testing.T) {
	for code, want := range map[string]string{
		"RevisionNotFound": "no revision v2", "GatedRepo": "gated (404 Not Found: as it says)", "RepoNotFound": "no such model",
		"EgressLimitReached": "as it says", "EntryNotFound": "no weights in it",
	} {
		h := newFakeHub(t)
		h.answerWith(1, http.StatusNotFound, "X-Error-Code", code, "X-Error-Message", "as it says", "X-Repo-Commit", commit)
		_, err := h.get(t, "our/model@v2", "weights")
		marked := exists(filepath.Join(h.Cache, "models--our--model", ".no_exist", commit, "weights"))
		if absent := code == "EntryNotFound"; err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrNotExist) != absent || marked != absent {
			t.Errorf("%s: %v, and marked is %v", code, err, marked)
		}
	}
}

func TestAbsenceIsRememberedIfTheHubHasTheModel(t *testing.T) {
	h := newFakeHub(t)
	h.mustGet(t, "our/model")
	ask := func(name string) error {
		r, err := h.Repository("our/model", "weights")
		must(t, err)
		_, err = r.File(t.Context(), "weights")
		must(t, err)
		_, err = r.File(t.Context(), name)
		return err
	}
	h.answerWith(2, http.StatusNotFound) // as any web server would
	if err := ask("template"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	online := ask("template")
	h.Offline = true
	if offline, unknown := ask("template"), ask("settings"); !errors.Is(online, fs.ErrNotExist) || !errors.Is(offline, fs.ErrNotExist) || errors.Is(unknown, fs.ErrNotExist) {
		t.Error(online, offline, unknown)
	}
	must(t, write(filepath.Join(h.Cache, "models--our--model", "trees", commit+".json"), `{"format_version": 1, "files": {"listed": {"size": 1}}}`))
	if unlisted, listed := ask("settings"), ask("listed"); !errors.Is(unlisted, fs.ErrNotExist) || errors.Is(listed, fs.ErrNotExist) {
		t.Error(unlisted, listed)
	}
}

func TestARevisionMayBeAPullRequest(t *testing.T) {
	h, paths := newFakeHub(t), []string{}
	h.answer = func(_ http.ResponseWriter, r *http.Request) bool {
		paths = append(paths, r.URL.EscapedPath())
		return false
	}
	ref := filepath.Join(h.Cache, "models--our--model", "refs", "refs", "pr", "1")
	must(t, write(ref, strings.Repeat("0", 40))) // whose weights never came, so it is looked up again
	h.mustGet(t, "our/model@refs/pr/1")
	if saved, _ := os.ReadFile(ref); string(saved) != commit || paths[0] != "/our/model/resolve/refs%2Fpr%2F1/absent" {
		t.Errorf("%s, after %q", saved, paths)
	}
	if IsName("our/model@refs/../../x") || IsName("our/model@/x") {
		t.Error("a revision may leave the cache")
	}
}

func TestAMirrorMayRedirect(t *testing.T) {
	for name, headers := range map[string][]string{"to the hub": nil, "with no size": {"X-Linked-Etag"}, "with a plain tag": {"ETag"}} {
		h := newFakeHub(t)
		target := h.Endpoint
		mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+token {
				t.Errorf("%s: the mirror has no token", name)
			}
			for _, key := range headers {
				w.Header().Set(key, `W/"`+h.tag+`"`)
				w.Header().Set("X-Repo-Commit", commit)
			}
			w.Header().Set("Content-Length", "0")
			w.Header().Set("Location", target+strings.TrimPrefix(r.URL.Path, "/prefix"))
			w.WriteHeader(http.StatusPermanentRedirect)
		}))
		defer mirror.Close()
		h.Endpoint = mirror.URL + "/prefix/"
		h.send = func(w http.ResponseWriter, _ int) bool { // in chunks, so of no known length
			w.(http.Flusher).Flush()
			_, _ = w.Write(h.content)
			return true
		}
		path, err := h.get(t, "our/model", "weights")
		if sum, _ := Checksum(path); sum != h.tag || slices.Max(slices.Concat(h.hubSaw, h.storageSaw)) != "" {
			t.Errorf("%s: %v; the other hosts saw %q and %q", name, err, h.hubSaw, h.storageSaw)
		}
	}
}

func TestLocksAndLinksAreNotNeeded(t *testing.T) {
	for _, noLinks := range []bool{false, true} {
		h := newFakeHub(t)
		h.NoLinks = noLinks
		must(t, write(filepath.Join(h.Cache, ".locks"), "")) // so no lock can be had
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() { h.mustGet(t, "our/model") })
		}
		all.Wait()
		left, _ := filepath.Glob(filepath.Join(h.Cache, "*", "blobs", "*.incomplete"))
		if _, err := os.Readlink(h.mustGet(t, "our/model")); len(left) > 0 || noLinks && err == nil {
			t.Errorf("there is a link, or %q", left)
		}
	}
}

func TestABlobMayBeShared(t *testing.T) {
	h := newFakeHub(t)
	path, xet := h.mustGet(t, "our/model"), strings.Repeat("ab", 32)
	blob, shared := filepath.Join(h.Cache, "models--our--model", "blobs", h.tag), filepath.Join(h.Cache, "blobs", "ab", xet)
	must(t, write(shared, string(h.content)))
	if !link(shared, blob) {
		t.Skip("there are no links here")
	}
	if sum, err := Checksum(path); sum != h.tag {
		t.Fatal(sum, err)
	}
	must(t, write(shared, "junk"))
	if _, err := Checksum(path); err == nil || !strings.Contains(err.Error(), xet+", and it will be downloaded") {
		t.Error(err)
	}
	must(t, os.Remove(shared))
	h.mustGet(t, "our/model")
}

func TestTheEnvironment(t *testing.T) {
	home := t.TempDir()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") || name == "XDG_CACHE_HOME" || name == "TRANSFORMERS_OFFLINE" {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("PART", "part")
	must(t, write(filepath.Join(home, "hf", "token"), "saved\n"), write(filepath.Join(home, "other"), "elsewhere"))
	// Each variable overrules those before it.
	for _, c := range [][3]string{
		{"HF_TOKEN", "", "/.cache/huggingface/hub  false 10s 10s"},
		{"XDG_CACHE_HOME", "~/xdg", "/xdg/huggingface/hub  false"},
		{"HF_HOME", "~/hf", "/hf/hub saved"},
		{"HUGGINGFACE_HUB_CACHE", "~", " saved"},
		{"HF_HUB_CACHE", "~/${PART}/$PART/$NOT_SET", "/part/part/$NOT_SET saved"},
		{"HF_HUB_CACHE", "~/c", "/c saved"},
		{"HF_TOKEN_PATH", "~/other", "/c elsewhere"},
		{"HUGGING_FACE_HUB_TOKEN", "older", "/c older"},
		{"HF_TOKEN", " newer\r\n", "/c newer false"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "yes", "/c  false"},
		{"TRANSFORMERS_OFFLINE", "true", "/c  true"},
		{"HF_HUB_OFFLINE", "0", "/c  false"},
		{"HF_HUB_ETAG_TIMEOUT", "3", "/c  false 3s 10s"},
		{"HF_HUB_DOWNLOAD_TIMEOUT", "120", "/c  false 3s 2m0s"},
	} {
		t.Setenv(c[0], c[1])
		client, err := FromEnvironment()
		must(t, err)
		got := fmt.Sprintln(filepath.ToSlash(strings.TrimPrefix(client.Cache, home)), client.Token, client.Offline, client.HeadTimeout, client.DownloadTimeout)
		if !strings.HasPrefix(got, c[2]) {
			t.Errorf("with %s: got %s, want %s", c[0], got, c[2])
		}
	}
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "soon")
	if _, err := FromEnvironment(); err == nil {
		t.Error("any text is a time-out")
	}
}
