// Package outside finds test data that the repository may not hold.
package outside

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns where a file or folder is under $BASIN_TEST_DATA. Without that variable it skips the test.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("BASIN_TEST_DATA")
	if dir == "" {
		t.Skipf("needs %s in the folder that BASIN_TEST_DATA names", name)
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("BASIN_TEST_DATA is set, but: %v", err)
	}
	return path
}
