package table

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// dump writes a table as "names / row / row", with | between cells.
func dump(t *Table) string {
	texts := make([]string, len(t.Columns))
	for j, c := range t.Columns {
		texts[j] = c.Name
	}
	rows := []string{strings.Join(texts, "|")}
	for i := range t.Rows {
		for j, c := range t.Row(make([]Cell, len(texts)), i) {
			if texts[j] = t.Columns[j].Text(c); !math.IsNaN(t.Columns[j].Number(c)) {
				texts[j] = strconv.FormatFloat(t.Columns[j].Number(c), 'f', -1, 64)
			}
		}
		rows = append(rows, strings.Join(texts, "|"))
	}
	return strings.Join(rows, " / ")
}

func readString(text string, o Options) (*Table, error) {
	o.Spellings = func(string, int, int) int { return 2 } // so that cells of both kinds occur
	t, err := parse(bufio.NewReader(strings.NewReader(text)), "", o)
	for j := 0; err == nil && j < len(t.Columns); j++ {
		err = t.Columns[j].Err
	}
	return t, err
}

const (
	clean     = "kind,mass,size\nx,3750,1.5\ny,950,2.25\nx,4100,-3\n"
	cleanDump = "kind|mass|size / x|3750|1.5 / y|950|2.25 / x|4100|-3"
)

func asSaved() map[string]string {
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t", "\n", "\r\n"))
	return map[string]string{
		"clean":                 clean,
		"UTF-8 mark":            "\ufeff" + clean,
		"UTF-16":                utf16,
		"CR":                    with("\n", "\r"),
		"semicolons":            with(",", ";"),
		"bars":                  with(",", "|"),
		"aligned by spaces":     with(",", "   ", "\n", " \n "),
		"decimal commas":        with(",", ";", ".", ","),
		"quoted decimal commas": with("1.5", `"1,5"`, "2.25", `"2,25"`),
		"thousands commas":      with("3750", `"3,750"`, "4100", `"4,100"`),
		"thousands points":      with(",", ";", ".", ",", "3750", "3.750", "4100", "4.100"),
		"spaces":                with(",", " , "),
		"blank rows":            with("\ny", "\n\n,,\n  \ny") + ",,\n\n",
		"trailing separators":   with("\n", ",\n"),
		"on the rows only":      with("5\n", "5,\n", "-3\n", "-3,\n"),
		"on the header only":    with("size", "size,"),
		"title":                 "Birds\n\n" + clean,
		"padded title":          "Birds,,\n,,\n" + clean,
		"title with a comma":    "Birds, 2024\n" + clean,
		"export details":        "Exported,2024-05-01,\nBy,me,\n\n" + clean,
		"comments":              "# a, b\n# c\n" + clean + "# end\n",
		"group names":           "what,measures,\n" + clean,
		"units":                 with("size\n", "size\n-,(g),%\n"),
		"sep line":              "sep=;\n" + with(",", ";"),
		"savetxt":               "# " + clean,
		"code fence":            "```csv\n" + clean + "```\n",
		"joined files":          with("x,4100", "kind,mass,size\nx,4100"),
		"savetxt with spaces":   "# " + with(",", " "),
		"total":                 clean + "Total,8800,0.75\n",
		"total and mean":        clean + "\nSum,8800,\nAverage,2933,0.25\n",
		"rounded total":         clean + "Total,8801,1\n",
		"comment with a quote":  "# the 6\" gauge, \"north\n" + clean,
		"JSON Lines":            `{"kind": "x", "mass": 3750, "size": 1.5}` + "\r\n\n" + `{"size": 2.25, "kind": "\u0079", "mass": 950}` + "\n" + `{"kind": "x", "mass": "4100", "size": -3e0}`,
		"source":                clean + "\nSource: the zoo\n",
	}
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for name, text := range asSaved() {
		if table, err := readString(text, Options{}); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := dump(table); got != cleanDump {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

var readings = []struct {
	name, text string
	Options
	want string
}{
	{name: "no header", text: "x,1,2\ny,3,5\n", want: "1|2|3 / x|1|2 / y|3|5"},
	{name: "counting rows are data", text: "0,1,2\n3,4,5\n6,7,8\n", want: "1|2|3 / 0|1|2 / 3|4|5 / 6|7|8"},
	{name: "small integers are data", text: "0,1,2\n1,0,2\n0,2,1\n", want: "1|2|3 / 0|1|2 / 1|0|2 / 0|2|1"},
	{name: "a stray word is not a header", text: "1,oops,3\n4,5,9\n7,1,2\n", want: "1|2|3 / 1|oops|3 / 4|5|9 / 7|1|2"},
	{name: "a sparse first row is data", text: "x,,\ny,3,5\ny,4,6\n", want: "1|2|3 / x|| / y|3|5 / y|4|6"},
	{name: "a stray word beside a label", text: "oops,a\n1,b\n2,a\n", want: "1|2 / oops|a / 1|b / 2|a"},
	{name: "details above words", text: "By,me,\n\nu,v,w\na,b,c\n", want: "u|v|w / a|b|c"},
	{name: "foreign numbers", text: "7,3,12,5\n" + strings.Repeat(".5,.1,.7,.2\n", 5), want: "7|3|12|5" + strings.Repeat(" / 0.5|0.1|0.7|0.2", 5)},
	{name: "rising columns are data", text: "0,1,2\n1,2,5\n2,5,8\n3,10,11\n", want: "1|2|3 / 0|1|2 / 1|2|5 / 2|5|8 / 3|10|11"},
	{name: "pandas' numbers", text: "0,1,2\n.5,.1,.7\n.2,.9,.3\n", want: "0|1|2 / 0.5|0.1|0.7 / 0.2|0.9|0.3"},
	{name: "years", text: "land,2019,2020\nx,5,3\ny,4,6\n", want: "land|2019|2020 / x|5|3 / y|4|6"},
	{name: "wavelengths", text: "400,410,420,y\n.5,.1,.7,1\n.2,.9,.3,0\n", want: "400|410|420|y / 0.5|0.1|0.7|1 / 0.2|0.9|0.3|0"},
	{name: "a known name", text: "7,3,y\n1,2,a\n4,5,b\n", Options: Options{Names: []string{"Y"}}, want: "7|3|y / 1|2|a / 4|5|b"},
	{name: "header yes", text: "7,3\n1,2\n", Options: Options{Header: "yes"}, want: "7|3 / 1|2"},
	{name: "header no", text: "a,b\nc,d\n", Options: Options{Header: "no"}, want: "1|2 / a|b / c|d"},
	{name: "words with a header", text: "a,b\nc,d\nc,e\n", want: "a|b / c|d / c|e"},
	{name: "words without", text: "c,d\nf,e\nc,e\n", want: "1|2 / c|d / f|e / c|e"},
	{name: "no guess for a model without names", text: "c,d\nf,e\n", Options: Options{Unnamed: true}, want: "1|2 / c|d / f|e"},
	{name: "decimal commas and no header", text: "1,5;2,5\n3,5;4,5\n", want: "1|2 / 1.5|2.5 / 3.5|4.5"},
	{name: "one column of decimal commas", text: "x\n1,5\n2,5\n", Options: Options{Predicting: true, Names: []string{"x"}}, want: "x / 1.5 / 2.5"},
	{name: "one decimal comma in most rows", text: "x\t3,5\ny\t4,5\nx\t4\ny\t2,5\nx\t1,5\ny\t0,5\n", want: "1|2 / x|3.5 / y|4.5 / x|4 / y|2.5 / x|1.5 / y|0.5"},
	{name: "and a comma in a name", text: "a;b;c, kg\nx;u;3,5\ny;v;4,5\n", want: "a|b|c, kg / x|u|3.5 / y|v|4.5"},
	{name: "decimal commas between spaces", text: "1,5 7,5\n3,5 4,5\n", want: "1|2 / 1.5|7.5 / 3.5|4.5"},
	{name: "lists beside a number", text: "tags,n\nx;2,3\ny;5,6\n", want: "tags|n / x;2|3 / y;5|6"},
	{name: "three decimals", text: "a,b\n1.234,5\n", want: "a|b / 1.234|5"},
	{name: "proof further down", text: "a;b\n1,234;5\n1,5;6\n", want: "a|b / 1.234|5 / 1.5|6"},
	{name: "decimal comma", text: "a;b\n1.234;5,678\n", Options: Options{Decimal: ','}, want: "a|b / 1234|5.678"},
	{name: "encoding", text: "\xe9,b\n1,2\n", Options: Options{Encoding: "latin1"}, want: "é|b / 1|2"},
	{name: "an unlabelled total", text: "a,b\n1,2\n2,1\n3,5\n1,1\n2,2\n9,11\n", want: "a|b / 1|2 / 2|1 / 3|5 / 1|1 / 2|2"},
	{name: "a total in any language", text: "a,b\n" + strings.Repeat("x,2.25\n", 5) + "Yhteensä,11\n", want: "a|b" + strings.Repeat(" / x|2.25", 5)},
	{name: "a total with a ratio", text: "a,b,c\n" + strings.Repeat("x,2,7\n", 5) + "Total,10,9\n", want: "a|b|c" + strings.Repeat(" / x|2|7", 5)},
	{name: "a total that does not add up", text: "a,b\nx,20\ny,30\nTotal,40\n", want: "a|b / x|20 / y|30 / Total|40"},
	{name: "a total that is a known category", text: "a,b\nx,2\ny,3\nTotal,5\n", Options: Options{Categories: map[string]bool{"Total": true}}, want: "a|b / x|2 / y|3 / Total|5"},
	{name: "all rows", text: "a,b\n-,(g)\nx,2\na,b\nSubtotal,3\nTotal,5\n", Options: Options{AllRows: true}, want: "a|b / -|(g) / x|2 / a|b / Subtotal|3 / Total|5"},
	{name: "all rows and no header", text: "a b,,\nx,1,2\ny,5,3\n", Options: Options{AllRows: true}, want: "1|2|3 / a b|| / x|1|2 / y|5|3"},
	{name: "a separator", text: "a|b;c\n1|2;3\n", Options: Options{Separator: '|'}, want: "a|b;c / 1|2;3"},
	{name: "pandas' index", text: ",0,1\n0,1,0\n1,0,1\n", want: "|0|1 / 0|1|0 / 1|0|1"},
	{name: "pandas' numbers above words", text: "0,1\n1,x\n0,y\n1,x\n", want: "0|1 / 1|x / 0|y / 1|x"},
	{name: "pandas' numbers above a fraction", text: "0,1,2,3\n1,0.5,4,0\n0,1.5,0,5\n", want: "0|1|2|3 / 1|0.5|4|0 / 0|1.5|0|5"},
	{name: "years within the range of their columns", text: "land,2000,2005,2010\nx,9,9000,7\nx,8000,5,6000\n", want: "land|2000|2005|2010 / x|9|9000|7 / x|8000|5|6000"},
	{name: "years that are data", text: "x,2000,2001,2002\nx,1990,1991,1992\ny,2003,2004,2005\n", want: "1|2|3|4 / x|2000|2001|2002 / x|1990|1991|1992 / y|2003|2004|2005"},
	{name: "keys that come late", text: "{\"a\":1}\n{\"b\":[2],\"a\":null}\n", want: "a|b / 1| / |[2]"},
	{name: "LIBSVM with quotes in comments", text: "# 6\" \"a\n1 # \"b\n0 1:2#\"c\n", want: "1|label / 0|1 / 2|0"},
	{name: "a sum by chance", text: "a\n1\n-2\n3\n-1\n2\n3\n", want: "a / 1 / -2 / 3 / -1 / 2 / 3"},
	{name: "a category named total", text: "a,b\ntotal,2\nx,1\ntotal,5\n", want: "a|b / total|2 / x|1 / total|5"},
	{name: "a rating named average", text: "a,b\ngood,2\npoor,1\naverage,5\n", want: "a|b / good|2 / poor|1 / average|5"},
	{name: "two currencies", text: "a,b\n$5,1\n€5,2\n", want: "a|b / 5|1 / €5|2"},
	{name: "LIBSVM", text: "# c\n-1\n+1 1:.5 3:2 # d\n2\tqid:7 2:1e1 \r\n", want: "1|2|3|label / 0|0|0|-1 / 0.5|0|2|1 / 0|10|0|2"},
	{name: "LIBSVM from 0", text: "1 1:4\n2 0:3\n", want: "0|1|label / 0|4|1 / 3|0|2"},
}

func TestReadings(t *testing.T) {
	for _, c := range readings {
		if table, err := readString(c.text, c.Options); err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := dump(table); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestDoubtfulHeadersAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"1,2\n.5,.1\n.2,.9\n":            `line 1 is taken as data: "1, 2" (File.Header = "yes" makes it the header)`,
		"10,20,30\n.5,.1,.7\n.2,.9,.3\n": `line 1 is taken as data: "10, 20, 30" (File.Header = "yes" makes it the header)`,
		"0,1,2\n.5,.1,.7\n.2,.9,.3\n":    `line 1 is taken as the header: "0, 1, 2" (File.Header = "no" makes it data)`,
		"1,2,3\n0,5,4\n3,1,0\n":          "", // numbers like those below
	} {
		for header, want := range map[string]string{"": want, "yes": "", "no": ""} {
			table, err := readString(text, Options{Header: header})
			if err != nil || strings.Join(table.Notices, "\n") != want {
				t.Errorf("%q with Header %q: got %v and %+v, want %q", text, header, err, table, want)
			}
		}
	}
}

var refusals = map[string]string{
	"":                                 "empty",
	"a,b\nx,1\nSubtotal,1\ny,2\n":      "line 3 is a subtotal",
	`[{"a": 1, "b": 2}]`:               "JSON",
	"{\"a\":1}\n{\"a\":":               "line 2 is not one whole JSON object",
	"PAR1\x15":                         "import _",
	"a,b\n":                            "no rows",
	"a,b\n\"1,234\",5\n":               `"1,234" on line 2 may have three decimals`,
	"a;b\n1.234;5\n":                   "File.Decimal",
	"a;b\n1.5;5\n2,5;6\n":              "line 3 a decimal comma",
	"a,b,c\n1,2,3\n4,5\n6,7,8\n":       "line 3 has 2 fields but the header on line 1 has 3",
	"a,b,c\n1,2,3\n4,5,6\n7,8":         "line 4 has 2 fields",
	"a,b,c\nx,2,3\ny,5,6\nz":           "line 4 has 1 field",
	"a,b\n1,5,2,5\n3,5,4,5\n":          "line 2 has 4 fields",
	"a,b,c\n1,2,3\n1,5,2,\n4,5,6\n":    "line 3 has 4 fields",
	"1,2\n1,2,3\n4,5,6\n":              "line 1 has 2 fields",
	"a,b\n1,\"x\n2,y\n":                "line 2: a quote is not closed",
	"a,b\n1,\"x\n2,\"y\"\n":            "line 2: a quote is not closed",
	"\xe9t\xe9,bbbbbbbbbbbbbbb\n1,2\n": "File.Encoding",
	"a\x00,\x00b\x00\n\x00":            "File.Encoding",
	"PK\x03\x04":                       "damaged",
	"1 2000000000:1\n":                 "line 1: index 2000000000 is past the limit",
	"1 1:1\n1 2:1 2:3\n":               "line 2: index 2 follows 2",
	"1 1:1\n1 2:x\n":                   `line 2: "2:x" is not index:value, with a finite value`,
	"1 1:1\n1 -2:1\n":                  "not index:value",
	"1,2 1:1\n":                        "one label",
}

func TestRefusals(t *testing.T) {
	check := func(text, want string) {
		if _, err := readString(text, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
	for text, want := range refusals {
		check(text, want)
	}
	check(strings.Repeat("1,", MaxColumns+1), "limit of 100000 columns")
	check(strings.Repeat("1 99999:1\n", 3000), "cells")
	check("a,b\n1,\""+strings.Repeat("x\n", MaxRowBytes/2+1), "line 2: the row is past the limit")
}

func TestGzip(t *testing.T) {
	var packed, content bytes.Buffer
	none := func(string, int, int) int { return 0 }
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(clean))
	w.Close()
	path := filepath.Join(t.TempDir(), "no extension")
	if err := os.WriteFile(path, packed.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	if table, err := Read(path, Options{Content: &content, Spellings: none}); err != nil || dump(table) != cleanDump || content.String() != clean {
		t.Errorf("got %v, %v, and content %q", table, err, &content)
	}
	if err := os.WriteFile(path, packed.Bytes()[:packed.Len()-4], 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, Options{Spellings: none}); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a truncated file gave %v", err)
	}
	if err := os.WriteFile(path, append(packed.Bytes()[:packed.Len()-1], 0xf0), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, Options{Spellings: none}); !errors.Is(err, errTooLarge) {
		t.Errorf("a file that announces 4 GB gave %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range asSaved() {
		f.Add(text, false)
	}
	for _, c := range readings {
		f.Add(c.text, true)
	}
	for text := range refusals {
		f.Add(text, false)
	}
	f.Fuzz(func(t *testing.T, text string, predicting bool) {
		table, err := readString(text, Options{Predicting: predicting, Names: []string{"x"}})
		if err != nil {
			return
		}
		for i := range table.Rows {
			for j, c := range table.Row(make([]Cell, len(table.Columns)), i) {
				if v := table.Columns[j].Number(c); math.IsInf(v, 0) && table.Mixed {
					t.Fatalf("row %d, column %d is %v", i, j, v)
				}
				table.Columns[j].Text(c)
			}
		}
	})
}
