// Package checksum identifies a file by its content.
package checksum

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
)

// File returns a file's SHA-256 in hexadecimal.
func File(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
