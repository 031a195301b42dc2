package catalog

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"github.com/basinopt/basin/datasets"
)

func readBack(t *testing.T, content, encoding string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "text")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadText(datasets.File{Path: path, Encoding: encoding})
}

func TestATextReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "Où est\nle café?\n"
	latin, _ := charmap.Windows1252.NewEncoder().String(clean)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for content, encoding := range map[string]string{
		clean: "", "\ufeff" + clean: "", wide: "", latin: "windows-1252", norm.NFD.String(clean): "",
		strings.ReplaceAll(clean, "\n", "\r\n"): "", strings.ReplaceAll(clean, "\n", "\r"): "",
	} {
		if got, err := readBack(t, content, encoding); got != clean || err != nil {
			t.Errorf("%q read as %q, with error %v", content, got, err)
		}
	}
	for _, content := range []string{"fine\n" + latin, "fine\nb\x00y\x00"} {
		if _, err := readBack(t, content, ""); err == nil || !strings.Contains(err.Error(), "line 2 is not plain text") {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestEachCharacterIsATargetInOneSetOnly(t *testing.T) {
	var text strings.Builder
	for c := range rune(203) {
		text.WriteRune('一' + c) // each once, so that a token is its position
	}
	p, err := TextProblem(text.String(), "text", "characters:length=5", "")
	if err != nil {
		t.Fatal(err)
	}
	instance := instanceOf(t, p, 7)
	var targets []int
	for _, set := range []datasets.Source{instance.Train, instance.Validation, instance.Test} {
		fields := set.(datasets.Fields)
		for row, next := range fields["next"].(datasets.Vectors[int]) {
			tokens := fields["tokens"].(datasets.Vectors[int])[row]
			if !slices.EqualFunc(tokens, next, func(a, b int) bool { return b == a+1 }) {
				t.Errorf("%v is followed by %v", tokens, next)
			}
			targets = append(targets, next...)
		}
	}
	if slices.Sort(targets); len(targets) != 200 || len(slices.Compact(targets)) != 200 {
		t.Errorf("the targets are %v", targets)
	}
}

// In this text the next letter follows from the one three places back, and not from the last.
func TestCharactersLearnsToLookBack(t *testing.T) {
	for _, network := range []string{"transformer", "lstm"} {
		p, err := TextProblem(strings.Repeat("a..b..", 300), "text", "characters:length=7,width=16,blocks=1,network="+network, "")
		if err != nil {
			t.Fatal(err)
		}
		_, s := parsed(t, "digits", "adamw:rate=0.01,decay=cosine")
		// Without looking back, the loss is log 2 = 0.69.
		if r, err := trial(t, p, s, 1, 300); err != nil || r.Test > 0.35 {
			t.Errorf("%s: result %+v, error %v", network, r, err)
		}
	}
}

func TestPretrainingSeesOnlyTheFirstNineTenths(t *testing.T) {
	start := func(lastTenth string) float64 {
		p, err := TextProblem(strings.Repeat("ABC", 900)+strings.Repeat(lastTenth, 100), "text", "characters:length=6,width=16,blocks=1,pretrain=100", "")
		if err != nil {
			t.Fatal(err)
		}
		_, s := parsed(t, "digits", "sgd:rate=0")
		r, err := trial(t, p, s, 1, 1)
		if err != nil {
			t.Fatal(err)
		}
		return r.Test
	}
	if same, other := start("abc"), start("cba"); same > 0.1 || other < 2 {
		t.Errorf("the start's loss is %v on the text that it learnt, and %v on another", same, other)
	}
}
