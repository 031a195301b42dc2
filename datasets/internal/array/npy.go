package array

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	npyMagic     = "\x93NUMPY"
	maxNPYHeader = 1 << 16
)

var (
	npyType    = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=])([biufSU])(\d{1,6})['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,L]*)\)`)
)

// IsNPY reports whether a file that starts with head is a NumPy array.
func IsNPY(head []byte) bool { return bytes.HasPrefix(head, []byte(npyMagic)) }

// IsNPZ reports whether a file that starts with head is a zip archive, as npz files are.
func IsNPZ(head []byte) bool { return bytes.HasPrefix(head, []byte("PK\x03\x04")) }

// ReadNPY reads what numpy.save writes, in format versions 1 to 3.
func ReadNPY(r io.Reader) (*Array, error) {
	header, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	e, ok := npyElement(header)
	if !ok {
		return nil, errors.New("the array holds neither plain numbers nor strings: convert it with astype(float) or astype(str)")
	}
	fortran, sizes := npyFortran.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if fortran == nil || sizes == nil {
		return nil, errors.New("the npy header is damaged: it has no shape or no fortran_order")
	}
	var shape []int
	for _, size := range strings.FieldsFunc(sizes[1], func(r rune) bool { return r < '0' || r > '9' }) {
		n, err := strconv.Atoi(size)
		if err != nil || len(shape) == 64 {
			return nil, fmt.Errorf("the header claims shape (%.80s), past the limit of %d values", sizes[1], MaxValues)
		}
		shape = append(shape, n)
	}
	a, err := readData(r, shape, e)
	if err == nil && fortran[1] == "True" {
		a.toRowMajor()
	}
	return a, err
}

func readNPYHeader(r io.Reader) (string, error) {
	var start [12]byte // magic, version, and a length of two or four bytes
	if _, err := io.ReadFull(r, start[:10]); err != nil || !IsNPY(start[:]) {
		return "", errors.New("not an npy file")
	}
	switch version := start[6]; version {
	case 1:
	case 2, 3:
		if _, err := io.ReadFull(r, start[10:]); err != nil {
			return "", fmt.Errorf("the npy header is cut short: %w", err)
		}
	default:
		return "", fmt.Errorf("npy format version %d is unknown; versions 1 to 3 can be read", version)
	}
	size := binary.LittleEndian.Uint32(start[8:])
	if size > maxNPYHeader {
		return "", fmt.Errorf("the npy header claims to be %d bytes long, past the limit of %d", size, maxNPYHeader)
	}
	header := make([]byte, size)
	if _, err := io.ReadFull(r, header); err != nil {
		return "", fmt.Errorf("the npy header is cut short: %w", err)
	}
	return string(header), nil
}

func npyElement(header string) (element, bool) {
	m := npyType.FindStringSubmatch(header)
	if m == nil {
		return element{}, false
	}
	size, _ := strconv.Atoi(m[3]) // the pattern admits six digits at most
	e := element{m[2][0], size, binary.LittleEndian}
	if m[1] == ">" {
		e.order = binary.BigEndian
	}
	switch e.kind {
	case 'U':
		e.size *= 4
		return e, size > 0
	case 'S':
		return e, size > 0
	}
	return e, size == 1 && e.kind != 'f' || size == 2 || size == 4 || size == 8
}

// toRowMajor reorders elements that were stored with the first axis varying fastest.
func (a *Array) toRowMajor() {
	data := make([]byte, len(a.data))
	for i := range a.Len() {
		from, rest := 0, i
		for _, n := range slices.Backward(a.Shape) {
			from, rest = from*n+rest%n, rest/n
		}
		copy(data[i*a.size:][:a.size], a.data[from*a.size:])
	}
	a.data = data
}

// An Archive is what numpy.savez writes: arrays by name.
type Archive struct {
	Names []string
	zip   *zip.Reader
}

// ReadNPZ lists the arrays of an npz file without decompressing them.
func ReadNPZ(r io.Reader) (*Archive, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("the npz file is damaged or cut short: %w", err)
	}
	archive, size := &Archive{zip: z}, 0.0
	for _, f := range z.File {
		if name, ok := strings.CutSuffix(f.Name, ".npy"); ok {
			archive.Names = append(archive.Names, name)
			size += float64(f.UncompressedSize64) // the zip reader holds each member to this
		}
	}
	switch {
	case len(archive.Names) == 0:
		return nil, errors.New("this is a zip archive with no NumPy arrays: unpack it, or if it is a spreadsheet, save it as CSV")
	case size > float64(MaxBytes):
		return nil, fmt.Errorf("the arrays decompress to %.0f bytes, past the limit of %d", size, MaxBytes)
	}
	return archive, nil
}

// Read decompresses one array.
func (z *Archive) Read(name string) (*Array, error) {
	f, err := z.zip.Open(name + ".npy")
	if err != nil {
		return nil, fmt.Errorf("there is no array %q, only %q", name, z.Names)
	}
	defer f.Close()
	a, err := ReadNPY(f)
	if err != nil {
		return nil, fmt.Errorf("array %q: %w", name, err)
	}
	return a, nil
}
