//go:build unix

package replace

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAFailureLeavesTheOldFile(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	path := filepath.Join(dir, "file")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), File(path, []byte("old"))); err != nil {
		t.Fatal(err)
	}
	err := Stream(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<16))
		return broken
	})
	content, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	if info, _ := os.Stat(path); !errors.Is(err, broken) || string(content) != "old" || len(entries) != 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("error %v, content %.9q, files %v, mode %v", err, content, entries, info.Mode())
	}
}

func TestTheGroupOfASetgidFolder(t *testing.T) {
	dir, group := t.TempDir(), os.Getegid()+1
	if errors.Join(os.Chown(dir, -1, group), os.Chmod(dir, 0o770|os.ModeSetgid)) != nil {
		t.Skip("this user cannot give a folder another group")
	}
	path := filepath.Join(dir, "file")
	if err := File(path, nil); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(path); int(info.Sys().(*syscall.Stat_t).Gid) != group {
		t.Errorf("the file has group %d, want %d", info.Sys().(*syscall.Stat_t).Gid, group)
	}
}
