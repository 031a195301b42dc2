package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// authorized gives the token to the hub's own origin, and to no other that a redirect leads to.
type authorized struct{ origin, token string }

func (a authorized) RoundTrip(request *http.Request) (*http.Response, error) {
	if a.token != "" && origin(request.URL) == a.origin {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// origin returns the scheme, host and port.
func origin(u *url.URL) string {
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

func (r *Repository) newRequest(ctx context.Context, method, name string) (*http.Request, error) {
	file := url.URL{Path: name}
	address := fmt.Sprintf("%s/%s/resolve/%s/%s", strings.TrimRight(r.client.Endpoint, "/"), r.Name, url.PathEscape(cmp.Or(r.Commit, r.revision)), file.EscapedPath())
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err == nil {
		request.Header.Set("Accept-Encoding", "identity") // sizes and ranges count the file's own bytes
		request.Header.Set("User-Agent", "basin")
	}
	return request, err
}

// send returns an error without the address, which may be signed.
func send(client *http.Client, request *http.Request) (*http.Response, error) {
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, passing{error: fmt.Errorf("%s cannot be reached: %w", request.URL.Host, failure.Err), silent: true}
	}
	return response, err
}

// A remote is a file as the hub describes it.
type remote struct {
	name string
	tag  string // names its blob: its SHA-256, or its hash in Git
	size int64  // -1 until it is known
}

var tagPattern = regexp.MustCompile(`^\w[\w.+=-]{0,199}$`)

// describe asks the hub about a file, until it answers.
func (r *Repository) describe(ctx context.Context, name string) (remote, error) {
	for failures, timeout := 1, r.client.HeadTimeout; ; failures++ {
		file, err := r.head(ctx, name, timeout)
		failure, passes := errors.AsType[passing](err)
		if !passes {
			return file, err
		} else if r.brief && failure.silent || !r.client.wait(ctx, failure, failures) {
			return file, cmp.Or(ctx.Err(), fmt.Errorf("%s is not in the cache, and %w", name, err))
		}
		timeout = max(timeout, 60*r.client.Pause) // a minute, as in huggingface_hub
	}
}

func (r *Repository) head(ctx context.Context, name string, timeout time.Duration) (remote, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("it was silent for longer than HF_HUB_ETAG_TIMEOUT"))
	defer cancel()
	request, err := r.newRequest(ctx, http.MethodHead, name)
	if err != nil {
		return remote{}, err
	}
	client := *r.http
	// A model that was renamed redirects, and so may a mirror. The server that stores a file knows less than the hub, and may refuse HEAD.
	client.CheckRedirect = func(next *http.Request, before []*http.Request) error {
		said := next.Response.Header
		if said.Get("X-Linked-Etag") != "" || said.Get("ETag") != "" && said.Get("X-Repo-Commit") != "" && origin(next.URL) != origin(request.URL) || len(before) > 20 {
			return http.ErrUseLastResponse
		}
		return nil
	}
	response, err := send(&client, request)
	if err != nil {
		return remote{}, err
	}
	defer response.Body.Close()
	// The answers on the way may have said what the last does not.
	header := func(key string) (value string) {
		for answer := response; answer != nil && value == ""; answer = answer.Request.Response {
			value = answer.Header.Get(key)
		}
		return value
	}
	commit, err := header("X-Repo-Commit"), r.refusal(response, name)
	if commitPattern.MatchString(commit) && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		err = cmp.Or(r.settle(commit), err)
	}
	if err != nil {
		return remote{}, err
	}
	file := remote{name: name, tag: strings.Trim(strings.TrimPrefix(cmp.Or(header("X-Linked-Etag"), header("ETag")), "W/"), `"`), size: -1}
	if size, err := strconv.ParseUint(header("X-Linked-Size"), 10, 63); err == nil {
		file.size = int64(size)
	} else if response.StatusCode == http.StatusOK { // a redirect's length is its own
		file.size = response.ContentLength
	}
	if !tagPattern.MatchString(file.tag) || !commitPattern.MatchString(commit) {
		return remote{}, fmt.Errorf("%s does not answer as a hub does: it gave no commit or tag for %s; check HF_ENDPOINT", request.URL.Host, name)
	}
	return file, nil
}

// An absence names a file that the model does not have.
type absence string

func (a absence) Error() string      { return "the hub has no such model, or no " + string(a) + " in it" }
func (absence) Is(target error) bool { return target == fs.ErrNotExist }

// refusal returns what an answer means, if it is not the file.
func (r *Repository) refusal(response *http.Response, name string) error {
	status, code, reason := response.StatusCode, response.Header.Get("X-Error-Code"), response.Status
	if message := response.Header.Get("X-Error-Message"); message != "" {
		reason += fmt.Sprintf(": %.300s", message)
	}
	switch {
	case status < http.StatusBadRequest:
		return nil
	case code == "RevisionNotFound":
		return fmt.Errorf("the model has no revision %s", cmp.Or(r.Commit, r.revision))
	case code == "GatedRepo":
		return fmt.Errorf("it is gated (%s); ask for access on its page, and set HF_TOKEN", reason)
	case code == "EntryNotFound" || code == "" && status == http.StatusNotFound:
		return absence(name)
	case code == "RepoNotFound" || code == "" && (status == http.StatusUnauthorized || status == http.StatusForbidden):
		return fmt.Errorf("the hub refuses it (%s): there is no such model, or it is private and needs HF_TOKEN to be a valid token", reason)
	}
	err := fmt.Errorf("the hub answers %s for %s", reason, name)
	if slices.Contains([]int{408, 429, 500, 502, 503, 504}, status) {
		return passing{error: err, delay: requestedDelay(response)}
	}
	return err
}

// A passing failure is worth another try.
type passing struct {
	error
	delay  time.Duration // that the hub asked for
	silent bool          // there was no answer
}

var usedUpPattern = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// requestedDelay reads when the hub's rate limit ends, or else Retry-After.
func requestedDelay(response *http.Response) time.Duration {
	text := response.Header.Get("Retry-After")
	if match := usedUpPattern.FindStringSubmatch(response.Header.Get("RateLimit")); match != nil && response.StatusCode == http.StatusTooManyRequests {
		text = match[1]
	}
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(text, 10, 32) // 0 for none, and the greatest for too many
	return time.Duration(seconds) * time.Second
}

const (
	// attempts is how many tries in a row may bring nothing new.
	attempts = 6
	// longestDelay is the most that is waited at the hub's request.
	longestDelay = 10 * time.Minute
)

// wait pauses after so many failures in a row, and reports whether to try again.
func (c *Client) wait(ctx context.Context, failure passing, failures int) bool {
	if failures >= attempts || ctx.Err() != nil {
		return false
	}
	delay, plan := c.Pause<<min(failures-1, 3), "Trying again in"
	if failure.delay > 0 {
		delay = failure.delay + c.Pause
	}
	if delay > longestDelay {
		plan = "Not waiting the requested"
	}
	if c.Notify != nil {
		c.Notify(fmt.Sprintf("%s %v: %v.", plan, delay.Round(time.Second), failure))
	}
	if delay > longestDelay {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
