package datasets

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"
)

const loadColumns = 50

func writeNumbers(tb testing.TB, rows, digits int) string {
	path := filepath.Join(tb.TempDir(), "numbers.csv")
	f, err := os.Create(path)
	if err != nil {
		tb.Fatal(err)
	}
	defer f.Close()
	w, rng := bufio.NewWriter(f), rand.New(rand.NewPCG(1, 2))
	for i := range rows * loadColumns {
		end := byte(',')
		if i%loadColumns == loadColumns-1 {
			end = '\n'
		}
		_, _ = w.Write(append(strconv.AppendFloat(w.AvailableBuffer(), rng.NormFloat64(), 'g', digits, 64), end))
	}
	if err := w.Flush(); err != nil {
		tb.Fatal(err)
	}
	return path
}

// plainLoad is the least that reading a matrix with the standard library takes.
func plainLoad(tb testing.TB, path string, rows int) {
	f, _ := os.Open(path)
	defer f.Close()
	r, matrix := csv.NewReader(f), make([]float64, 0, rows*loadColumns)
	r.ReuseRecord = true
	for record, err := r.Read(); err == nil; record, err = r.Read() {
		for _, field := range record {
			v, _ := strconv.ParseFloat(field, 64)
			matrix = append(matrix, v)
		}
	}
	if len(matrix) != cap(matrix) {
		tb.Fatalf("read %d numbers", len(matrix))
	}
}

// load reads, infers, hashes, splits and scales, and returns all the bytes it allocated, garbage included.
func load(tb testing.TB, path string) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	table, err := File{Path: path}.Read()
	if err == nil {
		_, err = Split[float32](table, 1)
	}
	if err != nil {
		tb.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// BenchmarkLoad reports time relative to encoding/csv with strconv, and memory relative to a float64 matrix.
func BenchmarkLoad(b *testing.B) {
	for _, c := range []struct{ rows, digits int }{{100_000, 6}, {100_000, 17}, {1_000_000, 6}} {
		b.Run(fmt.Sprintf("rows=%d/digits=%d", c.rows, c.digits), func(b *testing.B) {
			path := writeNumbers(b, c.rows, c.digits)
			var plain time.Duration
			var allocated float64
			for b.Loop() {
				b.StopTimer()
				start := time.Now()
				plainLoad(b, path, c.rows)
				plain += time.Since(start)
				runtime.GC()
				b.StartTimer()
				allocated = load(b, path)
			}
			b.ReportMetric(b.Elapsed().Seconds()/plain.Seconds(), "×csv")
			b.ReportMetric(allocated/float64(8*c.rows*loadColumns), "×matrix")
		})
	}
}
