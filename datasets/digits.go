package datasets

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/csv"
	"strconv"
	"sync"
)

//go:embed digits.csv.gz
var digitsFile []byte

// Digits returns 1,797 handwritten digits of 8×8 pixels, scaled to [0, 1].
//
// They are from E. Alpaydin and C. Kaynak, Optical Recognition of Handwritten Digits,
// UCI Machine Learning Repository, doi:10.24432/C50P49, under CC BY 4.0.
func Digits[T Float]() *Set[T] {
	pixels, labels := digits()
	return &Set[T]{X: cast[T](pixels), Y: cast[T](labels), Features: 64, Classes: 10, Shape: []int{1, 8, 8}}
}

// The file is part of the program, and a test checks what it parses to, so errors are not looked at.
var digits = sync.OnceValues(func() (pixels, labels []float32) {
	text, _ := gzip.NewReader(bytes.NewReader(digitsFile))
	records, _ := csv.NewReader(text).ReadAll()
	for _, record := range records {
		for _, cell := range record[:64] {
			level, _ := strconv.Atoi(cell)
			pixels = append(pixels, float32(level)/16)
		}
		label, _ := strconv.Atoi(record[64])
		labels = append(labels, float32(label))
	}
	return pixels, labels
})
