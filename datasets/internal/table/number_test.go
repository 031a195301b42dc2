package table

import (
	"math"
	"strconv"
	"strings"
	"testing"
)

var spellings = map[string]number{
	"12": {value: 12}, "+1": {value: 1}, "-1e-3": {value: -0.001}, "1E5": {value: 1e5},
	"1.5": {value: 1.5, mark: '.'}, ".5": {value: 0.5, mark: '.'}, "-0.125": {value: -0.125, mark: '.'},
	"1234.567": {value: 1234.567, mark: '.'}, "1.250e3": {value: 1250, mark: '.'},
	"0.1234567890123456789": {value: 0.1234567890123456789, mark: '.'},
	"1,5":                   {value: 1.5, mark: ','}, "0,125": {value: 0.125, mark: ','}, "1,5E-3": {value: 0.0015, mark: ','},
	"1.234": {value: 1.234, mark: '.', doubt: true}, "-12,345": {value: -12.345, mark: ',', doubt: true},
	"1,234.5": {value: 1234.5, mark: '.', group: ','}, "1.234,5": {value: 1234.5, mark: ',', group: '.'}, "1,234.567": {value: 1234.567, mark: '.', group: ','},
	"1,234,567": {value: 1234567, mark: '.', group: ',', implied: true}, "1.234.567": {value: 1234567, mark: ',', group: '.', implied: true},
	"12,34,567": {value: 1234567, mark: '.', group: ',', implied: true}, "-1,250 %": {value: -0.0125, mark: ',', percent: true},
	"1 234": {value: 1234}, "1\u202f234,5": {value: 1234.5, mark: ','}, "1’234.5": {value: 1234.5, mark: '.'},
	"−3": {value: -3}, "(12)": {value: -12}, "12-": {value: -12}, "１２": {value: 12}, "12.5%": {value: 0.125, mark: '.', percent: true},
	"$1,200.50": {value: 1200.5, mark: '.', group: ',', unit: '$'}, "-5 €": {value: -5, unit: '€'}, "$1,200": {value: 1.2, mark: ',', doubt: true, unit: '$'},
}

var notNumbers = []string{"", "-", ".", "e5", "1e", "inf", "NaN", "1e999", "0x10", "1_000", "1e1_0", "1,2,3", "1.2.3", "31.01.2024", "2024-01-31",
	"12 34", "1,23,4", "1,234,5", "1.234.567.8", "--1", "3+", "1-2", "(12", "12 kg", "10²", "1½", "<5", "1,234,567,8", "192.168.1.1"}

func TestParseNumber(t *testing.T) {
	for text, want := range spellings {
		if got, ok := parseNumber([]byte(text)); !ok || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, ok, want)
		}
	}
	for _, text := range notNumbers {
		if got, ok := parseNumber([]byte(text)); ok {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}

// FuzzNumber holds the parser to strconv, bit for bit, on what both accept.
func FuzzNumber(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	for _, text := range notNumbers {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := parseNumber([]byte(text))
		if ok && (math.IsNaN(got.value) || math.IsInf(got.value, 0)) {
			t.Fatalf("%q is read as %v", text, got.value)
		}
		want, err := strconv.ParseFloat(text, 64)
		if err == nil && !strings.ContainsAny(text, "xXiInN_") && (!ok || math.Float64bits(got.value) != math.Float64bits(want)) {
			t.Fatalf("%q: got %+v, %v; want %v", text, got, ok, want)
		}
	})
}
