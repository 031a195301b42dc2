package language

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// serve points the hub's client at a new cache and at a server that has each folder as our/NAME. It counts the requests.
func serve(t *testing.T, folders map[string]string) (server *httptest.Server, cache string, requests *atomic.Int32) {
	cache, requests = t.TempDir(), new(atomic.Int32)
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		parts := strings.Split(r.URL.Path, "/")
		w.Header().Set("X-Repo-Commit", strings.Repeat("a", 40))
		content, err := os.ReadFile(filepath.Join(folders[parts[2]], parts[len(parts)-1]))
		if err != nil {
			w.Header().Set("X-Error-Code", "EntryNotFound")
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		_, _ = w.Write(content)
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{"HF_ENDPOINT": server.URL, "HF_HUB_CACHE": cache, "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"} {
		t.Setenv(name, value)
	}
	return server, cache, requests
}

func TestACachedModelNeedsNoNetwork(t *testing.T) {
	base := copyWith(t, "llama3", generationFile, `{"top_k": 3}`)
	server, cache, requests := serve(t, map[string]string{
		"model": base, "adapter": copyWith(t, "llama3/adapter", adapterConfigFile, `{"base_model_name_or_path": "our/model", "revision": "refs/pr/1"}`),
	})
	first, e := load(t, "our/adapter", Tuning{}), reference(t, "llama3")
	wantLogits(t, first, e.Tokens, e.Adapted, 1e-4)
	requests.Store(0)
	for _, name := range []string{"our/adapter", first.Adapter, first.Name} {
		if m := load(t, name, Tuning{}); m.files[generationFile] == nil || m.Checksum != load(t, "testdata/llama3", Tuning{}).Checksum || requests.Load() > 0 {
			t.Errorf("%s: %d requests, and the files %d", name, requests.Load(), len(m.files))
		}
	}

	// Earlier releases fetched no optional file, and marked none as absent.
	server.Close()
	check(t, os.RemoveAll(filepath.Join(cache, "models--our--model", ".no_exist")))
	check(t, os.Remove(filepath.Join(first.folder, generationFile)))
	for _, offline := range []string{"0", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		if m := load(t, first.Name, Tuning{}); !slices.Equal(m.Unfetched, optionalFiles()) {
			t.Error(m.Unfetched)
		}
	}
}

func TestAModelWithoutSafetensorsGetsAdvice(t *testing.T) {
	dir := copyWith(t, "opt", generationFile, `{}`)
	check(t, os.Rename(filepath.Join(dir, weightsFile), filepath.Join(dir, "pytorch_model.bin")))
	serve(t, map[string]string{"opt": dir})
	if _, err := Open(t.Context(), "our/opt", Tuning{}, nil); err == nil || !strings.Contains(err.Error(), "our/opt@refs/pr/NUMBER") {
		t.Error(err)
	}
}
