package array

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func numbers(a *Array) (all []float64) {
	for i := range a.Len() {
		all = append(all, a.Number(i))
	}
	return all
}

func npy(header, data string) string {
	return npyMagic + "\x01\x00" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(header)))) + header + data
}

func dict(descr, fortran, shape string) string {
	return "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': (" + shape + "), }\n"
}

func read(file string) (*Array, error) {
	if IsIDX([]byte(file)) {
		return ReadIDX(strings.NewReader(file))
	}
	return ReadNPY(strings.NewReader(file))
}

// NumPy wrote the files in testdata: each holds arange(12).reshape(4, 3), and the archives arange(4) too.
func TestFilesFromNumPy(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.np[yz]")
	if len(paths) != 8 {
		t.Fatalf("found %d files", len(paths))
	}
	for _, path := range paths {
		check := func(a *Array, err error, shape ...int) {
			want := []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}[:4*max(1, 3*(len(shape)-1))]
			if err != nil || !slices.Equal(a.Shape, shape) || !slices.Equal(numbers(a), want) {
				t.Errorf("%s: got %v, %v", path, a, err)
			}
		}
		data, _ := os.ReadFile(path)
		if !IsNPZ(data) {
			a, err := read(string(data))
			check(a, err, 4, 3)
			continue
		}
		z, err := ReadNPZ(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		x, err := z.Read("x")
		check(x, err, 4, 3)
		y, err := z.Read("y")
		check(y, err, 4)
	}
}

var wellFormed = map[string][]float64{
	"\x00\x00\x08\x02\x00\x00\x00\x01\x00\x00\x00\x02\x07\xff":            {7, 255},
	"\x00\x00\x09\x01\x00\x00\x00\x01\xff":                                {-1},
	"\x00\x00\x0b\x01\x00\x00\x00\x01\xff\x00":                            {-256},
	"\x00\x00\x0c\x01\x00\x00\x00\x01\x00\x01\x00\x00":                    {65536},
	"\x00\x00\x0d\x01\x00\x00\x00\x01\x3f\xc0\x00\x00":                    {1.5},
	"\x00\x00\x0e\x01\x00\x00\x00\x01\xc0\x04\x00\x00\x00\x00\x00\x00":    {-2.5},
	npy(dict("|b1", "False", "2,"), "\x01\x00"):                           {1, 0},
	npy(dict("<f2", "False", "4,"), "\x00\x3c\x00\xc1\x01\x00\x00\x7c"):   {1, -2.5, 0x1p-24, math.Inf(1)},
	npy(dict("|u1", "True", "2, 2, 2"), "\x00\x04\x02\x06\x01\x05\x03\a"): {0, 1, 2, 3, 4, 5, 6, 7},
}

func TestElementTypes(t *testing.T) {
	for file, want := range wellFormed {
		if a, err := read(file); err != nil || !slices.Equal(numbers(a), want) {
			t.Errorf("%q: got %v, %v; want %v", file, a, err, want)
		}
	}
	a, err := read(npy(dict("<U2", "False", "2,"), "a\x00\x00\x00\xe9\x00\x00\x00b\x00\x00\x00\x00\x00\x00\x00"))
	if err != nil || a.Text(0) != "aé" || a.Text(1) != "b" {
		t.Errorf("strings: got %v, %v", a, err)
	}
}

var malformed = map[string]string{
	"\x00\x00\x08\x02\x00\x00\x30\x00\x00\x00\x30\x00ab":    "cut short",
	"\x00\x00\x08\x02\xff\xff\xff\xff\xff\xff\xff\xff":      "limit",
	"\x00\x00\x08\x03\x00\x00":                              "cut short",
	"\x00\x00\x08\x01\x00\x00\x00\x01ab":                    "more than",
	npy(dict("<f8", "False", "10000, 10000"), "12345678"):   "cut short",
	npy(dict("<f8", "False", "4294967296, 4294967296"), ""): "limit",
	npy(dict("<f8", "False", "99999999999999999999,"), ""):  "limit",
	npy(dict("<f8", "False", "0, 3"), ""):                   "empty",
	npy(dict("|O", "False", "1,"), "pickle"):                "astype",
	npy(dict("<c16", "False", "1,"), ""):                    "astype",
	npy("{'descr': '<f8'}", ""):                             "damaged",
	npyMagic + "\x02\x00\xff\xff\xff\xff":                   "limit",
	npyMagic + "\x09\x00\x00\x00":                           "version 9",
}

func TestFalseHeadersAreRefusedBeforeAllocating(t *testing.T) {
	for file, want := range malformed {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read(file)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
		if size := after.TotalAlloc - before.TotalAlloc; size > 1<<20 {
			t.Errorf("%q: allocated %d bytes", file, size)
		}
	}
}

func FuzzRead(f *testing.F) {
	for file := range wellFormed {
		f.Add(file)
	}
	for file := range malformed {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		a, err := read(file)
		if err != nil {
			return
		}
		size := 1
		for _, n := range a.Shape {
			size *= n
		}
		if size != a.Len() {
			t.Fatalf("shape %v with %d elements", a.Shape, a.Len())
		}
		if a.IsText() {
			a.Text(size - 1)
		} else {
			a.Number(size - 1)
		}
	})
}
