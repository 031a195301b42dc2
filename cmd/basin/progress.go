package main

import (
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// A progress is a bar on a terminal, and nothing anywhere else. It is safe for concurrent use.
type progress struct {
	out     io.Writer
	display *mpb.Progress
	bar     *mpb.Bar
	status  atomic.Pointer[string] // shown after the bar, in place of the time so far
}

func newProgress(out io.Writer, label string, total int) *progress {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return &progress{out: out}
	}
	refresh := 150 * time.Millisecond
	if _, rows, _ := term.GetSize(int(file.Fd())); rows == 0 {
		// mpb draws nothing on a terminal that states no size. To a plain writer it prints a line each time.
		out, refresh = struct{ io.Writer }{out}, 5*time.Second
	}
	display := mpb.New(mpb.WithOutput(out), mpb.WithAutoRefresh(), mpb.WithRefreshRate(refresh))
	p, elapsed := &progress{out: display, display: display}, decor.Elapsed(decor.ET_STYLE_GO)
	status := decor.Any(func(s decor.Statistics) string {
		if text := p.status.Load(); text != nil {
			return *text
		}
		text, _ := elapsed.Decor(s)
		return text
	})
	// A bar made with no total never completes by itself, so its total may change.
	p.bar = display.AddBar(0, mpb.BarWidth(40),
		mpb.PrependDecorators(decor.Name(printable(label), decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.CountersNoUnit("%d/%d", decor.WCSyncSpaceR), status))
	p.bar.SetTotal(int64(total), false)
	return p
}

// set shows done out of total. It takes microseconds, so call it at most once a trial or every few milliseconds.
func (p *progress) set(done, total int) {
	if p.bar != nil {
		p.bar.SetTotal(int64(total), false)
		p.bar.SetCurrent(int64(done))
	}
}

// Write prints lines above the bar.
func (p *progress) Write(text []byte) (int, error) { return p.out.Write(text) }

// close removes the bar.
func (p *progress) close() {
	if p.bar != nil {
		p.bar.Abort(true)
		p.display.Wait()
	}
}
