package catalog

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/basinopt/basin/datasets"
)

const maxTextBytes = 64 << 20

// ReadText returns a file's text, with its accents composed and every line ended by a newline alone.
func ReadText(file datasets.File) (string, error) {
	if !reflect.DeepEqual(file, datasets.File{Path: file.Path, Encoding: file.Encoding}) {
		return "", fmt.Errorf("%s is read as plain text, so it takes an encoding but nothing that describes a table", file.Path)
	}
	encoding, err := htmlindex.Get(cmp.Or(file.Encoding, "utf-8"))
	if err != nil {
		return "", fmt.Errorf("unknown encoding %q; use a name such as windows-1252, shift_jis, gbk or utf-16le", file.Encoding)
	}
	f, err := os.Open(file.Path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(encoding.NewDecoder())), maxTextBytes+1))
	if err != nil {
		return "", err
	}
	if len(raw) > maxTextBytes {
		return "", fmt.Errorf("%s: the text is past the limit of %d bytes", file.Path, maxTextBytes)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw))
	if at := strings.IndexAny(text, "\ufffd\x00"); at >= 0 {
		return "", fmt.Errorf("%s: line %d is not plain text in %s; if it is text, name its encoding with --encoding",
			file.Path, 1+strings.Count(text[:at], "\n"), cmp.Or(file.Encoding, "UTF-8"))
	}
	return norm.NFC.String(text), nil
}
