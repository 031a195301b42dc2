package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/basinopt/basin/internal/checksum"
	"github.com/basinopt/basin/internal/replace"
)

func (r *Repository) folder() string { return "models--" + strings.ReplaceAll(r.Name, "/", "--") }

func (r *Repository) path(parts ...string) string {
	return filepath.Join(r.client.Cache, r.folder(), filepath.Join(parts...))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func write(path, content string) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), replace.File(path, []byte(content)))
}

// Has reports whether any of the named files is in the cache.
func (r *Repository) Has(names ...string) bool {
	return r.Commit != "" && slices.ContainsFunc(names, func(name string) bool { return exists(r.path("snapshots", r.Commit, name)) })
}

// lacks reports whether the cache knows that the commit has no such file, from a mark or from snapshot_download's listing.
func (r *Repository) lacks(name string) bool {
	if r.Commit == "" {
		return false
	} else if exists(r.path(".no_exist", r.Commit, name)) {
		return true
	}
	var tree struct {
		Version int                 `json:"format_version"`
		Files   map[string]struct{} `json:"files"`
	}
	content, err := os.ReadFile(r.path("trees", r.Commit+".json"))
	if err != nil || json.Unmarshal(content, &tree) != nil || tree.Version != 1 || len(tree.Files) == 0 {
		return false
	}
	_, listed := tree.Files[name]
	return !listed
}

func (r *Repository) markAbsent(name string) {
	_ = write(r.path(".no_exist", r.Commit, name), "") // the cache may be read-only
}

// settle takes note of the commit that the hub answers for.
func (r *Repository) settle(commit string) error {
	if r.answered = true; r.Commit != "" {
		return nil
	}
	r.Commit = commit
	return write(r.path("refs", r.revision), commit)
}

// store downloads a file's blob unless it is there, and links path to it.
func (r *Repository) store(ctx context.Context, file *remote, path string) error {
	blob, lockPath := r.path("blobs", file.tag), filepath.Join(r.client.Cache, ".locks", r.folder(), file.tag+".lock")
	if err := cmp.Or(os.MkdirAll(filepath.Dir(blob), 0o777), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	// Processes that want one blob take turns. Where they cannot, as on some clusters' file systems, each fills a file of its own.
	partial, lock := blob+".incomplete", flock.New(lockPath, flock.SetPermissions(0o666))
	_ = os.MkdirAll(filepath.Dir(lockPath), 0o777)
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); ctx.Err() != nil {
		return cmp.Or(lock.Close(), ctx.Err())
	} else if err != nil {
		partial = blob + "." + rand.Text()[:8] + ".incomplete"
		defer os.Remove(partial)
	}
	defer lock.Close()
	if exists(path) {
		return nil
	}
	cached := exists(blob)
	if !cached {
		if err := r.download(ctx, file, partial); err != nil {
			return err
		}
	}
	switch linked := !r.client.NoLinks && link(blob, path); {
	case cached && linked:
		return nil
	case cached:
		return copyFile(blob, path)
	case linked:
		return os.Rename(partial, blob)
	}
	return os.Rename(partial, path)
}

// link reports whether path is now a link to blob. Windows may allow none.
func link(blob, path string) bool {
	target, err := filepath.Rel(filepath.Dir(path), blob)
	temporary := path + "." + rand.Text()[:8]
	defer os.Remove(temporary)
	return err == nil && os.Symlink(target, temporary) == nil && os.Rename(temporary, path) == nil
}

func copyFile(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return replace.Stream(to, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// Checksum returns the SHA-256 of any file. For a link into the cache, it also checks that the blob is as it came.
func Checksum(path string) (string, error) {
	found, err := checksum.File(path)
	if err != nil {
		return "", err
	}
	// Only the first link names the hash. A blob may be a link in turn, to one that models share under its hash in Xet.
	blob, _ := os.Readlink(path)
	if tag := filepath.Base(blob); filepath.Base(filepath.Dir(blob)) == "blobs" && sha256Pattern.MatchString(tag) && tag != found {
		content, _ := filepath.EvalSymlinks(path) // it has just been read
		return "", fmt.Errorf("%s is damaged; delete %s, and it will be downloaded again", filepath.Base(path), content)
	}
	return found, nil
}
