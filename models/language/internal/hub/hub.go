// Package hub fetches a model's files from the Hugging Face hub into the cache that its own tools use.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/basinopt/basin/internal/replace"
)

// A Client knows a hub and a cache.
type Client struct {
	Endpoint string
	Token    string
	Cache    string
	Offline  bool
	// Progress, if set, is told how many bytes of a file have come.
	Progress func(file string, done, total int64)

	// Patience is how long the hub may be silent, and Pause the first wait before trying again.
	Patience, Pause time.Duration
}

// FromEnvironment reads the variables that Hugging Face's own tools read.
func FromEnvironment() *Client {
	user, _ := os.UserHomeDir() // without one, the cache is in the working folder
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(user, ".cache")), "huggingface"))
	if rest, ok := strings.CutPrefix(home, "~/"); ok {
		home = filepath.Join(user, rest)
	}
	token := os.Getenv("HF_TOKEN")
	if token == "" {
		saved, _ := os.ReadFile(filepath.Join(home, "token")) // which "hf auth login" writes
		token = string(saved)
	}
	return &Client{
		Endpoint: cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"),
		Token:    strings.TrimSpace(token),
		Cache:    cmp.Or(os.Getenv("HF_HUB_CACHE"), filepath.Join(home, "hub")),
		Offline:  slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE"))),
		Patience: time.Minute,
		Pause:    time.Second,
	}
}

var (
	namePattern   = regexp.MustCompile(`^(\w[\w.-]{0,95}(?:/\w[\w.-]{0,95})?)(?:@(\w[\w.-]{0,95}))?$`)
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// IsName reports whether text has the form owner/model, with or without the owner and an @revision.
func IsName(text string) bool { return namePattern.MatchString(text) }

// A Repository is one revision of a model. The first file that is found settles which commit that is.
type Repository struct {
	Name   string
	Commit string

	client   *Client
	http     *http.Client
	revision string
	brief    bool  // the first failure to reach the hub is the last try
	failure  error // is that failure
}

// Repository looks in the cache alone. A revision that is there is not looked up again.
func (c *Client) Repository(name string) (*Repository, error) {
	match := namePattern.FindStringSubmatch(name)
	if match == nil {
		return nil, fmt.Errorf("%q is not a name on the hub, such as distilbert/distilgpt2", name)
	}
	endpoint, err := url.Parse(c.Endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT must be an address that begins with https:// or http://")
	}
	r := &Repository{Name: match[1], client: c, revision: cmp.Or(match[2], "main")}
	r.http = &http.Client{Transport: authorized{endpoint, c.Token}}
	saved, _ := os.ReadFile(r.path("refs", r.revision))
	for _, commit := range []string{string(saved), r.revision} {
		if commitPattern.MatchString(commit) {
			r.Commit = commit
		}
	}
	return r, nil
}

// authorized gives the token to the hub's own scheme, host and port, and to no other that a redirect leads to.
type authorized struct {
	hub   *url.URL
	token string
}

func (a authorized) RoundTrip(request *http.Request) (*http.Response, error) {
	if a.token != "" && request.URL.Scheme == a.hub.Scheme && request.URL.Host == a.hub.Host {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// String returns the name with its commit.
func (r *Repository) String() string { return r.Name + "@" + cmp.Or(r.Commit, r.revision) }

func (r *Repository) folder() string { return "models--" + strings.ReplaceAll(r.Name, "/", "--") }

func (r *Repository) path(parts ...string) string {
	return filepath.Join(r.client.Cache, r.folder(), filepath.Join(parts...))
}

// Has reports whether any of the named files is in the cache.
func (r *Repository) Has(names ...string) bool {
	return r.Commit != "" && slices.ContainsFunc(names, func(name string) bool { return exists(r.path("snapshots", r.Commit, name)) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Briefly returns the same repository for files that one can do without. It gives up on the hub at its first failure.
func (r *Repository) Briefly() *Repository {
	brief := *r
	brief.brief = true
	return &brief
}

// File returns the path of the first of the named files that the cache has, or else that the hub has.
// If there is none, the error matches fs.ErrNotExist.
func (r *Repository) File(ctx context.Context, names ...string) (path string, err error) {
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return "", fmt.Errorf("the file %q is outside the model's folder", name)
		} else if r.Has(name) {
			return r.path("snapshots", r.Commit, name), nil
		}
	}
	for _, name := range names {
		if path, err = r.fetch(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return path, err
}

func (r *Repository) fetch(ctx context.Context, name string) (string, error) {
	switch {
	case r.Commit != "" && exists(r.path(".no_exist", r.Commit, name)):
		return "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case r.client.Offline:
		return "", fmt.Errorf("%s is not in the cache %s, and HF_HUB_OFFLINE is set", name, r.client.Cache)
	case r.failure != nil:
		return "", r.failure
	}
	file, err := r.describe(ctx, name)
	if errors.Is(err, fs.ErrNotExist) && r.Commit != "" {
		mark := r.path(".no_exist", r.Commit, name)
		_ = cmp.Or(os.MkdirAll(filepath.Dir(mark), 0o777), os.WriteFile(mark, nil, 0o666)) // the cache may be read-only
	} else if err != nil && r.brief {
		r.failure = err
	}
	if err != nil {
		return "", err
	}
	commit := cmp.Or(r.Commit, file.commit)
	path := r.path("snapshots", commit, name)
	if err := r.store(ctx, file, path); err != nil {
		return "", fmt.Errorf("downloading %s: %w", name, err)
	}
	if r.Commit == "" {
		r.Commit = commit
		err = cmp.Or(os.MkdirAll(r.path("refs"), 0o777), replace.File(r.path("refs", r.revision), []byte(commit)))
	}
	return path, err
}

func (r *Repository) address(revision, name string) string {
	address, _ := url.JoinPath(r.client.Endpoint, r.Name, "resolve", revision, url.PathEscape(name)) // the endpoint was checked
	return address
}
