package hub

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FromEnvironment reads the variables that huggingface_hub reads, with their older names.
func FromEnvironment() (*Client, error) {
	home := cmp.Or(pathIn("HF_HOME"), filepath.Join(cmp.Or(pathIn("XDG_CACHE_HOME"), expand("~/.cache")), "huggingface"))
	c := &Client{
		Endpoint: cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"),
		Cache:    cmp.Or(pathIn("HF_HUB_CACHE"), pathIn("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")),
		Offline:  isOn("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"),
		NoLinks:  isOn("HF_HUB_DISABLE_SYMLINKS"),
		Pause:    time.Second,
	}
	if !isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		if c.Token = strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); c.Token == "" {
			saved, _ := os.ReadFile(cmp.Or(pathIn("HF_TOKEN_PATH"), filepath.Join(home, "token"))) // which "hf auth login" writes
			c.Token = strings.TrimSpace(string(saved))
		}
	}
	var headErr, downloadErr error
	c.HeadTimeout, headErr = timeoutIn("HF_HUB_ETAG_TIMEOUT")
	c.DownloadTimeout, downloadErr = timeoutIn("HF_HUB_DOWNLOAD_TIMEOUT")
	return c, cmp.Or(headErr, downloadErr)
}

// isOn reads the first of the variables that is set.
func isOn(names ...string) bool {
	var value string
	for _, name := range names {
		value = cmp.Or(value, os.Getenv(name))
	}
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func timeoutIn(name string) (time.Duration, error) {
	seconds, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(os.Getenv(name)), "0"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s must be a whole number of seconds, not %q", name, os.Getenv(name))
	}
	return time.Duration(min(cmp.Or(seconds, 10), 1<<32)) * time.Second, nil
}

func pathIn(name string) string { return expand(os.Getenv(name)) }

var (
	homePattern     = regexp.MustCompile(`^~[^/\\]*`)
	variablePattern = regexp.MustCompile(`\$(\w+|\{\w+\})`)
)

// expand replaces ~, ~user and $VARIABLE as Python does, which leaves alone those that it does not know.
func expand(path string) string {
	path = homePattern.ReplaceAllStringFunc(path, func(tilde string) string {
		if home, err := os.UserHomeDir(); err == nil && tilde == "~" {
			return home
		}
		account, err := user.Lookup(tilde[1:])
		if tilde == "~" {
			account, err = user.Current()
		}
		if err != nil {
			return tilde
		}
		return account.HomeDir
	})
	return variablePattern.ReplaceAllStringFunc(path, func(variable string) string {
		if value, ok := os.LookupEnv(strings.Trim(variable, "${}")); ok {
			return value
		}
		return variable
	})
}
