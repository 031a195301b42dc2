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
	"net/http"
	"os"
	"regexp"
	"time"
)

// download carries on from what an earlier try or process left at path, and succeeds only if the hash is right.
func (r *Repository) download(ctx context.Context, file *remote, path string) error {
	partial, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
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
	return cmp.Or(err, partial.Sync(), partial.Close())
}

var errDamaged = errors.New("what came does not have the size and hash that the hub states")

// complete fills the partial file, and empties it if it turns out damaged.
func (r *Repository) complete(ctx context.Context, file *remote, partial *os.File) error {
	var most int64
	for failures := 1; ; failures++ {
		err := r.resume(ctx, file, partial)
		if err == nil {
			break
		}
		if have, _ := partial.Seek(0, io.SeekEnd); have > most {
			most, failures = have, 1
		}
		if failure, passes := errors.AsType[passing](err); !passes {
			return err
		} else if !r.client.wait(ctx, failure, failures) {
			return cmp.Or(ctx.Err(), fmt.Errorf("%w; %d bytes have come, so try the same command again", err, most))
		}
	}
	err := file.verify(partial)
	if errors.Is(err, errDamaged) {
		return cmp.Or(partial.Truncate(0), err)
	}
	return err
}

// resume makes one request for the rest of the file.
func (r *Repository) resume(ctx context.Context, file *remote, partial *os.File) error {
	have, err := partial.Seek(0, io.SeekEnd)
	if err != nil || file.size >= 0 && have >= file.size {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(r.client.DownloadTimeout, func() { cancel(errors.New("it was silent for longer than HF_HUB_DOWNLOAD_TIMEOUT")) })
	defer watchdog.Stop()
	request, err := r.newRequest(ctx, http.MethodGet, file.name)
	if err != nil {
		return err
	}
	if have > 0 && file.size >= 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	}
	response, err := send(r.http, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := r.refusal(response, file.name); err != nil {
		return err
	}
	if response.StatusCode != http.StatusPartialContent {
		if have = 0; file.size < 0 {
			file.size = response.ContentLength
		}
		if err := partial.Truncate(0); err != nil {
			return err
		}
	}
	for buffer := make([]byte, 1<<18); file.size < 0 || have < file.size; {
		n, readErr := response.Body.Read(buffer)
		watchdog.Stop() // a slow disk is not the hub's silence
		if _, err := partial.WriteAt(buffer[:n], have); err != nil {
			return err
		}
		if have += int64(n); errors.Is(readErr, io.EOF) && file.size < 0 {
			file.size = have
		}
		if r.client.Progress != nil && file.size >= 0 {
			r.client.Progress(file.name, have, file.size)
		}
		if watchdog.Reset(r.client.DownloadTimeout); readErr != nil && (file.size < 0 || have < file.size) {
			return passing{error: fmt.Errorf("the connection broke: %w", readErr)}
		}
	}
	return nil
}

// verify checks the size, and the hash if the tag is one.
func (file *remote) verify(content *os.File) error {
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
