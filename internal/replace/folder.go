package replace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// NewFolder has write fill a new folder beside path, and then renames that to path. It replaces nothing but an empty folder.
func NewFolder(path string, write func(partial string) error) error {
	whole, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := checkFree(whole); err != nil {
		return fmt.Errorf("%s %w; choose a new folder", path, err)
	}
	if err := os.MkdirAll(filepath.Dir(whole), 0o777); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(whole), "."+filepath.Base(whole)+"."+rand.Text()[:8])
	if err := os.Mkdir(partial, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := write(partial); err != nil {
		return err
	}
	if checkFree(whole) == nil {
		_ = os.Remove(whole) // if a folder stays, the rename fails
	}
	return os.Rename(partial, whole)
}

func checkFree(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil || info == nil || !info.IsDir() || len(entries) > 0 {
		return errors.New("is in use")
	} else if working, err := os.Stat("."); err == nil && os.SameFile(info, working) {
		return errors.New("is the working folder")
	}
	return nil
}
