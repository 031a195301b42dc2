package hub

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	commit = "0123456789abcdef0123456789abcdef01234567"
	token  = "made-up"
)

// A fakeHub has one model with one file, which it keeps on a second server, as the real hub does.
type fakeHub struct {
	*Client
	content []byte
	tag     string

	sync.Mutex
	send               func(w http.ResponseWriter, request int) (handled bool) // the store's fault
	answer             func(http.ResponseWriter, *http.Request) (handled bool) // the hub's
	ranges             []string
	hubSaw, storageSaw []string // the tokens
}

func newFakeHub(t *testing.T) *fakeHub {
	h := &fakeHub{content: bytes.Repeat([]byte("0123456789"), 100)}
	h.tag = fmt.Sprintf("%x", sha256.Sum256(h.content))
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.Lock()
		h.storageSaw, h.ranges = append(h.storageSaw, r.Header.Get("Authorization")), append(h.ranges, r.Header.Get("Range"))
		send, request := h.send, len(h.ranges)
		h.Unlock()
		if send == nil || !send(w, request) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(h.content))
		}
	}))
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.Lock()
		defer h.Unlock()
		h.hubSaw = append(h.hubSaw, r.Header.Get("Authorization"))
		switch {
		case h.answer != nil && h.answer(w, r):
		case strings.HasPrefix(r.URL.Path, "/old/name/"):
			http.Redirect(w, r, strings.Replace(r.URL.Path, "/old/name/", "/our/model/", 1), http.StatusTemporaryRedirect)
		case !strings.HasPrefix(r.URL.Path, "/our/model/resolve/"):
			w.WriteHeader(http.StatusUnauthorized)
		case path.Base(r.URL.Path) != "weights":
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("X-Linked-Etag", `"`+h.tag+`"`)
			w.Header().Set("X-Linked-Size", fmt.Sprint(len(h.content)))
			http.Redirect(w, r, storage.URL, http.StatusFound)
		}
	}))
	t.Cleanup(storage.Close)
	t.Cleanup(hub.Close)
	h.Client = &Client{Endpoint: hub.URL, Token: token, Cache: t.TempDir(), HeadTimeout: time.Minute, DownloadTimeout: time.Minute}
	return h
}

func (h *fakeHub) get(t *testing.T, name string, files ...string) (string, error) {
	r, err := h.Repository(name, "weights")
	if err != nil {
		return "", err
	}
	return r.File(t.Context(), files...)
}

func (h *fakeHub) mustGet(t *testing.T, name string) string {
	t.Helper()
	path, err := h.get(t, name, "absent", "weights")
	if content, _ := os.ReadFile(path); err != nil || !bytes.Equal(content, h.content) {
		t.Errorf("got %d bytes, %v", len(content), err)
	}
	return path
}

// breakAfter sends the start of the file, and hangs up.
func (h *fakeHub) breakAfter(w http.ResponseWriter, n int) {
	w.Header().Set("Content-Length", fmt.Sprint(len(h.content)))
	_, _ = w.Write(h.content[:n])
}

func TestTheCacheIsTheStandardOneAndNeedsNoNetwork(t *testing.T) {
	h := newFakeHub(t)
	var done int64
	h.Progress = func(_ string, n, _ int64) { done = n }
	folder := filepath.Join(h.Cache, "models--our--model")
	if path := h.mustGet(t, "our/model"); path != filepath.Join(folder, "snapshots", commit, "weights") || done != 1000 {
		t.Errorf("%s, after %d bytes", path, done)
	}
	if ref, err := os.ReadFile(filepath.Join(folder, "refs", "main")); string(ref) != commit {
		t.Errorf("%q, %v", ref, err)
	}
	requests := len(h.hubSaw)
	h.mustGet(t, "our/model")
	if h.mustGet(t, "our/model@"+commit); len(h.hubSaw) != requests {
		t.Error("the hub was asked again")
	}
	h.mustGet(t, "old/name")
}

func TestOnlyTheHubGetsTheToken(t *testing.T) {
	h := newFakeHub(t)
	h.mustGet(t, "our/model")
	if !slices.Equal(slices.Compact(h.hubSaw), []string{"Bearer " + token}) || !slices.Equal(h.storageSaw, []string{""}) {
		t.Errorf("the hub saw %q, and the other server %q", h.hubSaw, h.storageSaw)
	}
}

func TestABrokenDownloadCarriesOn(t *testing.T) {
	h := newFakeHub(t)
	h.send = func(w http.ResponseWriter, request int) bool {
		if request == 1 {
			h.breakAfter(w, 300)
		} else if request <= attempts {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return request <= attempts
	}
	if _, err := h.get(t, "our/model", "weights"); err == nil || !strings.Contains(err.Error(), "300 bytes have come") {
		t.Fatal(err)
	}
	if h.mustGet(t, "our/model"); !slices.Equal(slices.Compact(h.ranges), []string{"", "bytes=300-"}) {
		t.Errorf("it asked for %q", h.ranges)
	}
}

func TestAServerMayIgnoreTheRange(t *testing.T) {
	h := newFakeHub(t)
	h.send = func(w http.ResponseWriter, request int) bool { h.breakAfter(w, min(1000, 400*request)); return true }
	h.mustGet(t, "our/model")
}

func TestDamageIsNotKept(t *testing.T) {
	h := newFakeHub(t)
	h.send = func(w http.ResponseWriter, request int) bool {
		if request == 1 {
			_, _ = w.Write(make([]byte, len(h.content)))
		}
		return request == 1
	}
	if _, err := h.get(t, "our/model", "weights"); !errors.Is(err, errDamaged) {
		t.Fatal(err)
	}
	// A wrong start, as a crash may leave it, costs one more download.
	if err := os.WriteFile(filepath.Join(h.Cache, "models--our--model", "blobs", h.tag+".incomplete"), []byte("junk"), 0o666); err != nil {
		t.Fatal(err)
	}
	path := h.mustGet(t, "our/model")
	if sum, err := Checksum(path); sum != h.tag {
		t.Fatal(sum, err)
	}
	if _, err := os.Readlink(path); err != nil {
		t.Skip("without links, the cache does not keep the hash")
	}
	if err := os.WriteFile(path, []byte("junk"), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := Checksum(path); err == nil || !strings.Contains(err.Error(), "damaged; delete") {
		t.Error(err)
	}
}

func TestTwoAtOnceDownloadOnce(t *testing.T) {
	h := newFakeHub(t)
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() { h.mustGet(t, "our/model") })
	}
	if both.Wait(); len(h.ranges) != 1 {
		t.Errorf("%d downloads", len(h.ranges))
	}
}

func TestRefusals(t *testing.T) {
	h := newFakeHub(t)
	refused := func(name, file, want string) error {
		t.Helper()
		_, err := h.get(t, name, file)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s, %s: got %v, want %s", name, file, err, want)
		}
		return err
	}
	if err := refused("our/model", "absent", "no absent in it"); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	_ = refused("other/model", "weights", "needs HF_TOKEN")
	_ = refused("../model", "weights", "not a name")
	_ = refused("our/model", "../weights", "outside the model's folder")
	h.tag = "../outside"
	_ = refused("our/model", "weights", "does not answer as a hub does")
	h.Offline = true
	_ = refused("our/model", "weights", "HF_HUB_OFFLINE")
}
