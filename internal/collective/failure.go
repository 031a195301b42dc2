package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// A Failure is an error that every rank has been told of, so one of them may report it for all.
type Failure struct {
	text  string
	cause error // on a rank that met it itself; on all if it is an interruption
}

func (f *Failure) Error() string { return f.text }
func (f *Failure) Unwrap() error { return f.cause }

// A report of an error is one of these bytes, and then its text. The larger one takes precedence.
const (
	interrupted = 1 + iota
	failed
)

// Agree returns nil if every rank calls it with nil. Otherwise each gets a [Failure], from its own
// call of Agree or from the exchange that it is in. So a rank must call Agree when it meets an error.
func (g *Group) Agree(err error) error {
	if g == nil {
		return err
	} else if g.err != nil {
		return cmp.Or(err, g.err)
	}
	var report []byte
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		report = append([]byte{interrupted}, "interrupted"...)
	} else if err != nil {
		report = append([]byte{failed}, err.Error()...)
	}
	if lost := g.swapWords(agreeing, uint64(len(report))); lost != nil || slices.Max(g.words) == uint64(agreeing) {
		return cmp.Or(err, lost)
	}
	return g.settle(err, report)
}

// Failed reports whether the group has ended in a [Failure], as opposed to a lost connection.
func (g *Group) Failed() bool { return errors.As(g.err, new(*Failure)) }

// settle ends the group after an exchange to which some rank brought an error, or for which they came with different purposes.
func (g *Group) settle(own error, report []byte) error {
	sizes := make([]int, len(g.words))
	for rank, word := range g.words {
		if purpose(word&^valueMask) == agreeing {
			sizes[rank] = int(word & valueMask)
		}
	}
	most := slices.Max(sizes)
	if err := g.allGather(report, most); err != nil {
		return err
	}
	if most == 0 {
		g.err = &Failure{text: "the ranks are out of step; each must run the same program with the same settings"}
		return g.err
	}
	first, reports := slices.IndexFunc(sizes, func(size int) bool { return size > 0 }), make([]string, len(sizes))
	for rank, size := range sizes {
		if reports[rank] = string(g.all[rank*most:][:size]); size > 0 && reports[rank][0] > reports[first][0] {
			first = rank
		}
	}
	f := &Failure{text: reports[first][1:]}
	if len(slices.Compact(slices.Clone(reports))) > 1 {
		f.text = fmt.Sprintf("rank %d: %s", first, f.text)
	}
	if reports[first] == string(report) {
		f.cause = own
	} else if reports[first][0] == interrupted {
		f.cause = context.Canceled
	}
	g.err = f
	return f
}
