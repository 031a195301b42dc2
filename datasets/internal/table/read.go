package table

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/basinopt/basin/datasets/internal/array"
)

// Options say what is known of a file before reading it.
type Options struct {
	Encoding           string
	Decimal, Separator byte      // or 0
	Header             string    // "yes", "no" or empty
	AllRows            bool      // no row below the header is skipped
	Verbatim           bool      // cells are words as they stand, and none is a number
	Lines              bool      // unless the file is JSON, each line is one cell
	Sentinels          []float64 // numbers that stand for no value
	Rules              *Rules
	// Spellings returns for how many numbers of column j their text is kept.
	Spellings func(name string, j, columns int) int

	Names      []string        // that the header is expected to hold
	Categories map[string]bool // of training, which label no total
	Unnamed    bool            // the training file had no header, so only an unmistakable one counts
	Columns    int             // of the training file; with no header, empty columns up to there are not taken for padding
	Target     string          // for arrays: the name of the array, or the path of the file, that holds the targets
	Predicting bool            // targets are not needed, and Names are all the columns that are
	Content    io.Writer       // receives the decompressed bytes of every file that is read
}

// ReadParquet is replaced when a program imports datasets/parquet, which is large.
var ReadParquet = func(io.Reader, Options) (*Table, error) {
	return nil, errors.New(`to read Parquet, import _ "github.com/basinopt/basin/datasets/parquet"`)
}

// Read reads a file in any format, which it tells by the content, or a folder laid out as MNIST is.
func Read(path string, o Options) (*Table, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readFolder(path, o)
	}
	return withFile(path, o, func(r *bufio.Reader) (*Table, error) { return parse(r, path, o) })
}

var errTooLarge = fmt.Errorf("the content is past the limit of %d bytes", array.MaxBytes)

// withFile calls read on the decompressed content of a file, and puts the file's name on its errors.
func withFile[T any](path string, o Options, read func(*bufio.Reader) (*T, error)) (*T, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, size := bufio.NewReader(f), int64(0)
	if info, err := f.Stat(); err == nil {
		size = info.Size()
	}
	c := &content{r: raw}
	if magic, _ := raw.Peek(2); size > array.MaxBytes {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	} else if string(magic) == "\x1f\x8b" {
		var end [4]byte // gives the size, or less. A pipe has no such end, and content counts in any case.
		if _, err := f.ReadAt(end[:], size-4); err == nil && int64(binary.LittleEndian.Uint32(end[:])) > array.MaxBytes {
			return nil, fmt.Errorf("%s: %w, or the file is cut short", path, errTooLarge)
		} else if c.r, err = gzip.NewReader(raw); err != nil {
			return nil, fmt.Errorf("%s: the gzip header is damaged: %w", path, err)
		}
	}
	result, err := read(bufio.NewReader(io.TeeReader(c, cmp.Or(o.Content, io.Discard))))
	if err = cmp.Or(c.err, err); err != nil { // a parser's complaint about a broken stream would mislead
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// content holds a stream to the limit on bytes, and remembers its failure.
type content struct {
	r    io.Reader
	size int64
	err  error
}

func (c *content) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.size += int64(n); c.size > array.MaxBytes {
		c.err = errTooLarge
	} else if err != nil && !errors.Is(err, io.EOF) {
		c.err = fmt.Errorf("the file is damaged or cut short: %w", err)
	}
	return n, cmp.Or(c.err, err)
}

var jsonStart = regexp.MustCompile(`^\s*(\[[\s\[]*)?\{\s*"`)

func parse(r *bufio.Reader, path string, o Options) (*Table, error) {
	switch magic, _ := r.Peek(8); {
	case array.IsNPZ(magic):
		return readArchive(r, o)
	case array.IsNPY(magic), array.IsIDX(magic):
		return readArrays(r, path, array.IsIDX(magic), o)
	case len(magic) > 4 && string(magic[:4]) == "PAR1" && (magic[4] == 0x15 || magic[4] == 0x19): // not a column of that name
		return ReadParquet(r, o)
	}
	encoding, err := htmlindex.Get(cmp.Or(o.Encoding, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("unknown encoding %q; use a name such as windows-1252, shift_jis, gbk or utf-16le", o.Encoding)
	}
	exact, decoder := o.Verbatim && encoding == unicode.UTF8, transform.Transformer(encoding.NewDecoder())
	if exact {
		decoder = transform.Nop
	}
	t, err := parseText(transform.NewReader(r, unicode.BOMOverride(decoder)), path, exact, o)
	if err == nil {
		t.Exact = exact
	}
	return t, err
}

func parseText(text io.Reader, path string, exact bool, o Options) (_ *Table, err error) {
	buffer := new(bytes.Buffer)
	for err == nil && buffer.Len() < MaxRowBytes && lineBreaks(buffer.Bytes()) < 8 {
		_, err = io.CopyN(buffer, text, int64(max(128<<10, buffer.Len())))
	}
	head, all := buffer.Bytes(), io.MultiReader(bytes.NewReader(buffer.Bytes()), text)
	if err == nil {
		head = head[:cmp.Or(bytes.LastIndexAny(head, "\r\n")+1, len(head))]
	}
	switch {
	case err != nil && len(bytes.TrimSpace(head)) == 0:
		return nil, errors.New("the file is empty")
	case jsonStart.Match(head) && o.Verbatim && bytes.TrimSpace(head)[0] == '[':
		return readJSON(arrayItems(all), o)
	case jsonStart.Match(head) || o.Verbatim && strings.HasSuffix(path, ".jsonl"):
		return readJSON(jsonLines(all), o)
	case bytes.Count(head, []byte{0}) > len(head)/8 || !exact && bytes.Count(head, []byte("\ufffd")) > len(head)/8:
		return nil, errors.New("not CSV, TSV, JSON Lines, Parquet, LIBSVM, IDX, npy or npz; if it is text, name its encoding with File.Encoding")
	case o.Lines:
		return readLines(all, o)
	case isLIBSVM(head) && o.Separator == 0:
		return readLIBSVM(all, o)
	}
	return readDelimited(all, findLayout(head, o), o)
}
