package mpi

import (
	"errors"
	"fmt"
	"runtime"
	"time"
)

// MPI never tells that a rank has died: it leaves that to the launcher, and srun by default lets the others wait for ever.
// So the ranks keep making a tiny exchange of their own, however long a step takes.
const (
	beatInterval = 100 * time.Millisecond
	// longestSilence is counted in beats and not by the clock, so that a job can be suspended.
	longestSilence = 20 * time.Second
	// longestDesertion is how long an exchange may go on after some rank has called Close.
	longestDesertion = 5 * time.Second
)

type pulse struct {
	comm, request uintptr
	pending       bool
	closing       [1]float64 // the exchange counts the ranks that have called Close

	silent, deserted time.Duration
	someClosing      bool
	err              error // why there can be no more exchanges
}

var (
	errSilent   = fmt.Errorf("mpi: a rank has not answered for %v; it was killed, or its machine is down", longestSilence)
	errDeserted = errors.New("mpi: a rank has ended while others wait for it")
	errClosed   = errors.New("mpi: the world is closed")
)

// verdict returns the reason to wait no longer for an exchange, or nil.
func (p *pulse) verdict() error {
	if p.err == nil && p.deserted > longestDesertion {
		return errDeserted
	}
	return p.err
}

// beatUntilClosed ends MPI once every rank has called Close. If a rank is lost that would never return, so it leaves MPI running.
func (w *World) beatUntilClosed() error {
	var pinner runtime.Pinner
	pinner.Pin(&w.pulse.closing)
	defer pinner.Unpin()
	defer w.pinner.Unpin() // of a request that failed
	for closing, interval := w.closing, beatInterval; ; {
		select {
		case <-closing:
			closing, interval = nil, time.Millisecond
		case <-time.After(interval):
		}
		if over, err := w.beat(closing == nil, interval); over {
			return err
		}
	}
}

func (w *World) beat(closing bool, interval time.Duration) (over bool, err error) {
	w.calling.Lock()
	defer w.calling.Unlock()
	p := &w.pulse
	if p.err == nil && !p.pending {
		if p.closing[0] = 0; closing {
			p.closing[0] = 1
		}
		p.pending, p.err = true, sum(w.lib, p.closing[:], p.comm, &p.request)
	}
	var done bool
	if p.err == nil {
		done, p.err = w.lib.test(&p.request)
	}
	if p.someClosing {
		p.deserted += interval
	}
	switch p.silent += interval; {
	case p.err != nil:
	case done && int(p.closing[0]) == w.size:
		p.err = errClosed
		return true, w.lib.finalize()
	case done:
		p.pending, p.silent, p.someClosing = false, 0, p.closing[0] > 0
	case p.silent > longestSilence:
		p.err = errSilent
	}
	return closing && p.err != nil, p.err
}
