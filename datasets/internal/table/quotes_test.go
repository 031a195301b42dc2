package table

import (
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

var quotings = []struct{ name, text, want string }{
	{"a pair that swallows rows", "a\tb\n\"x\t1\ny\t2\nz\"\t3\n", `a|b / "x|1 / y|2 / z"|3`},
	{"the same with bars and CRLF", "a|b\r\n1|\"x\r\n\r\n2|z\"\r\n", `a|b / 1|"x / 2|z"`},
	{"a pair on one line", "a\tb\tc\n\"x\t1\ty\"\n", `a|b|c / "x|1|y"`},
	{"two that open", "a\tb\n\"x\t1\n\"y\t2\n", `a|b / "x|1 / "y|2`},
	{"on the last line", "a\tb\n1\tx\n2\t\"y", `a|b / 1|x / 2|"y`},
	{"on the first line", "\"x\t1\ny\t2\nz\t5\n", `1|2 / "x|1 / y|2 / z|5`},
	{"a quoted tab", "a\tb\n\"x\ty\"\t1\n", "a|b / x\ty|1"},
	{"a quoted line break", "a\tb\n\"x\ny\"\t1\nz\t2\n", "a|b / x\ny|1 / z|2"},
	{"one in the last column", "a\tb\n1\t\"x\ty\nz\"\n2\t\"x\ny\"\n", "a|b / 1|x\ty\nz / 2|x\ny"},
	{"indented text", "a\tb\n1\t\"if x:\n\ty\"\n", "a|b / 1|if x:\n\ty"},
	{"commas in lines of text", "a,b\n\"x, y\nz\",1\nw,2\n", "a|b / x, y\nz|1 / w|2"},
	{"rows in a file that truly quotes", "a,b\n1,\"x\n12,000\"\n2,\"y\nz\"\n", "a|b / 1|x\n12,000 / 2|y\nz"},
	{"a pair that swallows rows of CSV", "a,b\n\"x,1\ny,2\nz\",3\nw,4\n", "a quote on line 2 joins lines"},
	{"one left open in a short row", "a\tb\tc\n\"x\t1\n1\t2\t3\n4\t5\t6\n", "line 2: a quote is not closed"},
}

func TestQuotes(t *testing.T) {
	for _, c := range quotings {
		table, err := readString(c.text, Options{Separator: c.text[strings.IndexAny(c.text, "\t|,")]})
		if err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s: %v", c.name, err)
		} else if err == nil && dump(table) != c.want {
			t.Errorf("%s: got %q, want %q", c.name, dump(table), c.want)
		}
	}
	const rows = MaxRowBytes/1000 + 10
	if table, err := readString("a\tb\n\"x\t1\n"+strings.Repeat(strings.Repeat("y", 1000)+"\t2\n", rows), Options{}); err != nil || table.Rows != rows+1 {
		t.Errorf("a quote above more than a row's limit of bytes: %v", err)
	}
}

// FuzzQuotes checks that what is taken as text does not depend on how the bytes arrive.
func FuzzQuotes(f *testing.F) {
	for _, c := range quotings {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, _, err := split(strings.NewReader(text), '\t', 4096)
		slowly, _, slowErr := split(iotest.OneByteReader(strings.NewReader(text)), '\t', 1)
		if !reflect.DeepEqual(got, slowly) || (err == nil) != (slowErr == nil) {
			t.Fatalf("at once %q, %v; byte by byte %q, %v", got, err, slowly, slowErr)
		}
	})
}
