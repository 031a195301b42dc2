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
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/basinopt/basin/datasets/internal/array"
)

// A Choice overrides what would be inferred.
type Choice uint8

// The zero Choice infers.
const (
	Yes Choice = iota + 1
	No
)

// Options say what is known of a file before reading it.
type Options struct {
	Encoding   string
	Decimal    byte // '.', ',' or 0
	Header     Choice
	Names      []string  // that the header is expected to hold
	Unnamed    bool      // the training file had no header, so only an unmistakable one counts
	Columns    int       // of the training file; with no header, empty columns up to there are not taken for padding
	Target     string    // for arrays: the name of the array, or the path of the file, that holds the targets
	Predicting bool      // targets are not needed, and Names are all the columns that are
	Content    io.Writer // receives the decompressed bytes of every file that is read
}

// Read reads a file in any format, which it tells by the content, or a folder laid out as MNIST is.
func Read(path string, o Options) (*Table, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readFolder(path, o)
	}
	return withFile(path, o, func(r *bufio.Reader) (*Table, error) { return parse(r, path, o) })
}

// withFile calls read on the decompressed content of a file, and puts the file's name on its errors.
func withFile[T any](path string, o Options, read func(*bufio.Reader) (*T, error)) (*T, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	} else if info.Size() > array.MaxBytes {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	raw := bufio.NewReader(f)
	c := &content{r: raw, copy: cmp.Or(o.Content, io.Discard)}
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" { // a failed read shows again below
		// The last four bytes give the size, or less. A pipe has no such end, and content counts in any case.
		var end [4]byte
		if _, err := f.ReadAt(end[:], info.Size()-4); err == nil && int64(binary.LittleEndian.Uint32(end[:])) > array.MaxBytes {
			return nil, fmt.Errorf("%s: %w, or the file is cut short", path, errTooLarge)
		}
		if c.r, err = gzip.NewReader(raw); err != nil {
			return nil, fmt.Errorf("%s: the gzip header is damaged: %w", path, err)
		}
	}
	result, err := read(bufio.NewReader(c))
	if err = cmp.Or(c.err, err); err != nil { // a parser's complaint about a broken stream would mislead
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

var errTooLarge = fmt.Errorf("the content is past the limit of %d bytes", array.MaxBytes)

// content holds a stream to the limit on bytes, copies it, and remembers its failure.
type content struct {
	r    io.Reader
	copy io.Writer
	size int64
	err  error
}

func (c *content) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.size += int64(n); c.size > array.MaxBytes {
		c.err = errTooLarge
	} else if err != nil && !errors.Is(err, io.EOF) {
		c.err = fmt.Errorf("the file is damaged or cut short: %w", err)
	} else if _, err := c.copy.Write(p[:n]); err != nil {
		c.err = err
	}
	return n, cmp.Or(c.err, err)
}

func parse(r *bufio.Reader, path string, o Options) (*Table, error) {
	magic, _ := r.Peek(8)
	switch {
	case array.IsNPZ(magic):
		z, err := array.ReadNPZ(r)
		if err != nil {
			return nil, err
		}
		return fromArchive(z, o)
	case array.IsNPY(magic), array.IsIDX(magic):
		return parseArray(r, path, o)
	}
	return parseText(r, o)
}

var jsonStart = regexp.MustCompile(`^[\s\[]*\{\s*"`)

func parseText(r io.Reader, o Options) (*Table, error) {
	encoding, err := htmlindex.Get(cmp.Or(o.Encoding, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("unknown encoding %q; use a name such as windows-1252, shift_jis, gbk or utf-16le", o.Encoding)
	}
	text := transform.NewReader(r, unicode.BOMOverride(encoding.NewDecoder()))
	head, whole, err := readHead(text)
	switch {
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(head)) == 0:
		return nil, errors.New("the file is empty")
	case jsonStart.Match(head):
		return nil, errors.New("this looks like JSON; save the rows as CSV")
	case bytes.Count(head, []byte{0}) > len(head)/8 || bytes.Count(head, []byte("\ufffd")) > len(head)/8:
		return nil, errors.New("not CSV, TSV, LIBSVM, IDX, npy or npz; if it is text, name its encoding with --encoding")
	}
	all := filling{io.MultiReader(bytes.NewReader(head), text)}
	if isLIBSVM(whole) {
		return readLIBSVM(all)
	}
	return readDelimited(all, whole, o)
}

// filling makes every Read fill its buffer. A scanner starts a row again after each Read, so with the small
// pieces that a decoder returns, a long row would take quadratic time.
type filling struct{ io.Reader }

func (f filling) Read(p []byte) (int, error) {
	n, err := io.ReadFull(f.Reader, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

// readHead reads enough of r to judge its layout. whole is the part of head that ends with a line.
func readHead(r io.Reader) (head, whole []byte, err error) {
	const step, fewestLines = 128 << 10, 8
	var buffer bytes.Buffer
	for lines := 0; lines < fewestLines && buffer.Len() < MaxRowBytes; {
		n, err := io.CopyN(&buffer, r, step)
		if errors.Is(err, io.EOF) {
			return buffer.Bytes(), buffer.Bytes(), nil
		} else if err != nil {
			return nil, nil, err
		}
		lines += lineBreaks(buffer.Bytes()[buffer.Len()-int(n):])
	}
	head = buffer.Bytes()
	return head, head[:bytes.LastIndexAny(head, "\r\n")+1], nil
}

func readArray(r *bufio.Reader) (*array.Array, error) {
	if magic, _ := r.Peek(8); array.IsIDX(magic) {
		return array.ReadIDX(r)
	}
	return array.ReadNPY(r)
}

// parseArray reads features, and their targets from the file that o names or that lies beside an IDX file.
func parseArray(r *bufio.Reader, path string, o Options) (*Table, error) {
	magic, _ := r.Peek(8)
	isIDX := array.IsIDX(magic)
	x, err := readArray(r)
	if err != nil {
		return nil, err
	}
	targets := ""
	if info, err := os.Stat(o.Target); err == nil && !info.IsDir() {
		targets = o.Target
	} else if name := strings.NewReplacer("images", "labels", "idx3", "idx1").Replace(filepath.Base(path)); isIDX && name != filepath.Base(path) {
		targets = filepath.Join(filepath.Dir(path), name)
	}
	var y *array.Array
	if targets != "" && !o.Predicting {
		if y, err = withFile(targets, o, readArray); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("its labels are not at %s; give their file with --target", targets)
		} else if err != nil {
			return nil, err
		}
	}
	t, err := fromArrays(x, y)
	if err == nil {
		t.Classes = isIDX && y != nil
	}
	return t, err
}

// readFolder reads the training and test images of a folder, each with its labels.
func readFolder(dir string, o Options) (*Table, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var train, test string
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir():
		case strings.HasPrefix(name, "train-images"):
			train = filepath.Join(dir, name)
		case strings.HasPrefix(name, "t10k-images"):
			test = filepath.Join(dir, name)
		}
	}
	if train == "" || test == "" || o.Predicting {
		return nil, fmt.Errorf("%s is a folder; name a file (for training, a folder of train-images and t10k-images IDX files will also do)", dir)
	}
	t, err := Read(train, o)
	if err != nil {
		return nil, err
	}
	o.Target = ""
	if t.Test, err = Read(test, o); err != nil {
		return nil, err
	}
	return t, nil
}
