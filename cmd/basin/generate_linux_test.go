package main

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestGeneratedTextCannotControlATerminal(t *testing.T) {
	var shown strings.Builder
	out := printableWriter(&shown)
	for _, b := range []byte("é\x1b[2J\u009b2J\r\a\tx\n") { // a buffer may end within a character
		if _, err := out.Write([]byte{b}); err != nil {
			t.Fatal(err)
		}
	}
	if want := "é�[2J�2J��\tx\n"; shown.String() != want {
		t.Errorf("got %q, want %q", &shown, want)
	}
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skip(err)
	}
	defer terminal.Close()
	if guarded(terminal) == io.Writer(terminal) || guarded(&shown) != io.Writer(&shown) {
		t.Error("only a terminal should be guarded, and it should")
	}
}
