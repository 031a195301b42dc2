// Package hub fetches a model's files from the Hugging Face hub into the cache that its own tools use.
//
// It follows huggingface_hub 2.8, except that a revision in the cache is not looked up again, a download carries on in a
// later process, every file is checked against its hash, and the token goes to the endpoint alone.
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
	"time"
)

// A Client knows a hub and a cache.
type Client struct {
	Endpoint string
	Token    string
	Cache    string
	Offline  bool
	NoLinks  bool // the cache holds files, and no symbolic links to blobs
	// Progress, if set, is told how many bytes of a file have come, and Notify why nothing comes for a while.
	Progress func(file string, done, total int64)
	Notify   func(notice string)

	// The hub may be silent for so long about a file, and while it sends one. Pause is the first wait before trying again.
	HeadTimeout, DownloadTimeout, Pause time.Duration
}

var (
	namePattern   = regexp.MustCompile(`^(\w[\w.-]{0,95}(?:/\w[\w.-]{0,95})?)(?:@(\w[\w.+-]{0,95}(?:/\w[\w.+-]{0,95}){0,7}))?$`)
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// IsName reports whether text has the form owner/model, with or without the owner and an @revision such as refs/pr/1.
func IsName(text string) bool { return namePattern.MatchString(text) }

// A Repository is one revision of a model. The hub's first answer settles which commit that is.
type Repository struct {
	Name   string
	Commit string

	client   *Client
	http     *http.Client
	revision string
	found    string // a file that the commit has
	answered bool   // the endpoint has shown that it has the commit
	brief    bool   // the first failure to reach the hub is the last try
	failure  error  // is that failure
}

// Repository looks in the cache alone. A revision is not looked up again if any of the files that matter is there.
func (c *Client) Repository(name string, matter ...string) (*Repository, error) {
	match := namePattern.FindStringSubmatch(name)
	if match == nil {
		return nil, fmt.Errorf("%q is not a name on the hub, such as distilbert/distilgpt2", name)
	}
	endpoint, err := url.Parse(c.Endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("HF_ENDPOINT must be an address that begins with https:// or http://")
	}
	r := &Repository{Name: match[1], client: c, revision: cmp.Or(match[2], "main")}
	r.http = &http.Client{Transport: authorized{origin(endpoint), c.Token}}
	if commitPattern.MatchString(r.revision) {
		r.Commit = r.revision
	} else if saved, _ := os.ReadFile(r.path("refs", r.revision)); commitPattern.Match(saved) {
		if r.Commit = string(saved); !c.Offline && !r.Has(matter...) {
			r.Commit = ""
		}
	}
	return r, nil
}

// String returns the name with its commit.
func (r *Repository) String() string { return r.Name + "@" + cmp.Or(r.Commit, r.revision) }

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
			r.found = name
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
	case r.lacks(name):
		return "", absence(name)
	case r.client.Offline:
		return "", fmt.Errorf("%s is not in the cache %s, and HF_HUB_OFFLINE is set", name, r.client.Cache)
	case r.failure != nil:
		return "", r.failure
	}
	file, err := r.describe(ctx, name)
	if errors.Is(err, fs.ErrNotExist) && !r.answered && r.found != "" {
		// Any server may say 404, and a wrong mark would last. Only one that has the model's other files is believed.
		if _, doubt := r.describe(ctx, r.found); doubt != nil {
			err = fmt.Errorf("%s is not in the cache, and the hub does not have this model: %s", name, doubt.Error())
		}
	}
	if errors.Is(err, fs.ErrNotExist) && r.answered {
		r.markAbsent(name)
	} else if err != nil && r.brief {
		r.failure = err
	}
	if err != nil {
		return "", err
	}
	path := r.path("snapshots", r.Commit, name)
	if err := r.store(ctx, &file, path); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("downloading %s: %s", name, err.Error()) // which must not pass for the file's absence
	} else if err != nil {
		return "", fmt.Errorf("downloading %s: %w", name, err)
	}
	r.found = name
	return path, nil
}
