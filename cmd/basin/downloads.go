package main

import (
	"fmt"
	"io"
)

// downloads shows a bar for the file that is coming, or a line where there is no terminal.
type downloads struct {
	out  io.Writer
	file string
	bar  *progress
}

func (d *downloads) progress(file string, done, total int64) {
	const megabyte = 1_000_000
	if file != d.file {
		d.close()
		fmt.Fprintf(d.out, "Downloading %s (%.1f MB).\n", printable(file), float64(total)/megabyte)
		d.file, d.bar = file, newProgress(d.out, "MB", int(total/megabyte))
	}
	if d.bar.set(int(done/megabyte), int(total/megabyte)); done == total {
		d.close()
	}
}

func (d *downloads) notify(notice string) { fmt.Fprintln(d.out, printable(inFlags(notice))) }

func (d *downloads) close() {
	if d.bar != nil {
		d.bar.close()
	}
	d.file, d.bar = "", nil
}
