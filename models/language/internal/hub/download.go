package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/basinopt/basin/internal/checksum"
)

// attempts is how many tries in a row may bring no new byte.
const attempts = 5

// A remote is a file as the hub describes it.
type remote struct {
	name, commit string
	tag          string // names its blob: its SHA-256, or its hash in Git
	size         int64
}

var tagPattern = regexp.MustCompile(`^\w[\w-]{0,127}$`)

// describe asks the hub about a file, and leaves alone the server that the hub keeps large files on.
func (r *Repository) describe(ctx context.Context, name string) (remote, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.client.Patience, errSilent)
	defer cancel()
	request, err := newRequest(ctx, http.MethodHead, r.address(cmp.Or(r.Commit, r.revision), name))
	if err != nil {
		return remote{}, err
	}
	client := *r.http
	client.CheckRedirect = func(next *http.Request, before []*http.Request) error {
		if next.URL.Host != request.URL.Host || next.Response.Header.Get("X-Linked-Etag") != "" && next.Response.Header.Get("X-Linked-Size") != "" || len(before) > 10 {
			return http.ErrUseLastResponse
		}
		return nil // a model that was renamed, or a small file
	}
	response, err := client.Do(request)
	if err != nil {
		return remote{}, fmt.Errorf("%s is not in the cache, and the hub cannot be reached: %w", name, err)
	}
	defer response.Body.Close()
	if err := refusal(response, name); err != nil {
		return remote{}, err
	}
	// The answers on the way may have said what the last does not.
	header := func(key string) (value string) {
		for answer := response; answer != nil && value == ""; answer = answer.Request.Response {
			value = answer.Header.Get(key)
		}
		return value
	}
	file := remote{name: name, commit: header("X-Repo-Commit")}
	file.tag = strings.Trim(strings.TrimPrefix(cmp.Or(header("X-Linked-Etag"), header("ETag")), "W/"), `"`)
	file.size, err = strconv.ParseInt(cmp.Or(header("X-Linked-Size"), header("Content-Length")), 10, 64)
	if err != nil || file.size < 0 || !tagPattern.MatchString(file.tag) || !commitPattern.MatchString(file.commit) {
		return remote{}, fmt.Errorf("%s does not answer as a hub does: it gave no commit, tag or size for %s; check HF_ENDPOINT", request.URL.Host, name)
	}
	return file, nil
}

func newRequest(ctx context.Context, method, address string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err == nil {
		request.Header.Set("Accept-Encoding", "identity") // sizes and ranges count the file's own bytes
		request.Header.Set("User-Agent", "basin")
	}
	return request, err
}

var (
	errSilent  = errors.New("the hub stopped answering")
	errRefused = errors.New("the hub refuses it")
)

type notFound struct{ error }

func (notFound) Is(target error) bool { return target == fs.ErrNotExist }

func refusal(response *http.Response, name string) error {
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		return notFound{fmt.Errorf("the hub has no such model, or no %s in it", name)}
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("%w (%s): there is no such model, or it is private or gated and needs HF_TOKEN", errRefused, response.Status)
	case code >= http.StatusBadRequest:
		return fmt.Errorf("the hub answers %s for %s", response.Status, name)
	}
	return nil
}

// store downloads a file's blob unless it is there, and links path to it. Processes that want one blob take turns.
func (r *Repository) store(ctx context.Context, file remote, path string) error {
	blob, lockPath := r.path("blobs", file.tag), filepath.Join(r.client.Cache, ".locks", r.folder(), file.tag+".lock")
	for _, p := range []string{blob, lockPath, path} {
		if err := os.MkdirAll(filepath.Dir(p), 0o777); err != nil {
			return err
		}
	}
	lock := flock.New(lockPath, flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if _, err := os.Stat(blob); err != nil {
		if err := r.download(ctx, file, blob); err != nil {
			return err
		}
	}
	_ = os.Remove(path) // a link whose blob was deleted
	if target, err := filepath.Rel(filepath.Dir(path), blob); err == nil && os.Symlink(target, path) == nil {
		return nil
	}
	return os.Rename(blob, path) // Windows may allow no links
}

// download carries on from what an earlier try or process left, and keeps the file only if its hash is right.
func (r *Repository) download(ctx context.Context, file remote, blob string) error {
	partial, err := os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer partial.Close()
	info, err := partial.Stat()
	if err != nil {
		return err
	}
	if err = r.complete(ctx, file, partial); errors.Is(err, errDamaged) && info.Size() > 0 {
		err = r.complete(ctx, file, partial) // what was left over may have been at fault
	}
	if err = cmp.Or(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), blob)
}

var errDamaged = errors.New("what came does not have the size and hash that the hub states")

// complete fills the partial file, and empties it if it turns out damaged.
func (r *Repository) complete(ctx context.Context, file remote, partial *os.File) error {
	var most int64
	for failures := 0; ; {
		err := r.resume(ctx, file, partial)
		if err == nil {
			break
		}
		if have, _ := partial.Seek(0, io.SeekEnd); have > most {
			most, failures = have, 0
		}
		if errors.Is(err, errRefused) || errors.Is(err, fs.ErrNotExist) || errors.As(err, new(*fs.PathError)) {
			return err
		} else if failures++; failures == attempts {
			return fmt.Errorf("%w; the same command carries on from byte %d of %d", err, most, file.size)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(r.client.Pause << (failures - 1)):
		}
	}
	err := file.verify(partial)
	if errors.Is(err, errDamaged) {
		return cmp.Or(partial.Truncate(0), err)
	}
	return err
}

// resume makes one request for the rest of the file.
func (r *Repository) resume(ctx context.Context, file remote, partial *os.File) error {
	have, err := partial.Seek(0, io.SeekEnd)
	if err != nil || have >= file.size {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(r.client.Patience, func() { cancel(errSilent) })
	defer watchdog.Stop()
	request, err := newRequest(ctx, http.MethodGet, r.address(file.commit, file.name))
	if err != nil {
		return err
	}
	if have > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	}
	response, err := r.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the address, which may be signed
	}
	defer response.Body.Close()
	if err := refusal(response, file.name); err != nil {
		return err
	}
	if response.StatusCode != http.StatusPartialContent {
		have = 0
	}
	for buffer := make([]byte, 1<<18); have < file.size; {
		n, readErr := response.Body.Read(buffer[:min(int64(len(buffer)), file.size-have)])
		if _, err := partial.WriteAt(buffer[:n], have); err != nil {
			return err
		}
		if have += int64(n); r.client.Progress != nil {
			r.client.Progress(file.name, have, file.size)
		}
		if watchdog.Reset(r.client.Patience); readErr != nil && have < file.size {
			return fmt.Errorf("the connection broke: %w", readErr)
		}
	}
	return nil
}

// verify checks the size, and the hash if the tag is one.
func (file remote) verify(content *os.File) error {
	sum, isHash := newHash(file.tag, file.size)
	size, err := io.Copy(sum, io.NewSectionReader(content, 0, file.size+1))
	if err == nil && (size != file.size || isHash && fmt.Sprintf("%x", sum.Sum(nil)) != file.tag) {
		return errDamaged
	}
	return err
}

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// newHash returns the hash that a tag is. A mirror's tags may be none.
func newHash(tag string, size int64) (_ hash.Hash, isHash bool) {
	if !commitPattern.MatchString(tag) {
		return sha256.New(), sha256Pattern.MatchString(tag)
	}
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", size)
	return sum, true
}

// Checksum returns the SHA-256 of any file. For a link into the cache, it also checks that the blob is as it came.
func Checksum(path string) (string, error) {
	found, err := checksum.File(path)
	if err != nil {
		return "", err
	}
	blob, _ := filepath.EvalSymlinks(path) // it has just been read
	if tag := filepath.Base(blob); sha256Pattern.MatchString(tag) && tag != found {
		return "", fmt.Errorf("%s is damaged; delete %s, and it will be downloaded again", filepath.Base(path), blob)
	}
	return found, nil
}
