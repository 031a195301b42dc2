package main

import (
	"fmt"
	"math"
	"time"
)

// A meter shows how a run is going: beside the bar on a terminal, and in a line now and then anywhere else.
type meter struct {
	*progress
	label string
	shown shownLoss

	sum, weight float64 // of a running mean of the batches' losses
	validation  float64 // the last such loss; NaN before the first

	first       int       // the first step that this process made, or 0
	began, next time.Time // when that ended, and when the next line is due
	wrote       bool
}

// lineInterval is the least time between lines. It grows with the run, so that a day's log stays short.
const lineInterval = 10 * time.Second

// newMeter keeps a short run's log empty, unless it is eager.
func newMeter(p *progress, label string, shown shownLoss, eager bool) *meter {
	m := &meter{progress: p, label: label, shown: shown, validation: math.NaN()}
	if !eager {
		m.next = time.Now().Add(lineInterval)
	}
	return m
}

// step is called after each of total steps. It reads the clock at only a thousand of them.
func (m *meter) step(done, total int, loss float64) {
	keep := 1 - 1/float64(min(max(total/20, 1), 100))
	m.sum, m.weight = keep*m.sum+loss, keep*m.weight+1
	if m.first > 0 && done != total && done%(total/1000+1) != 0 {
		return
	}
	now := time.Now()
	if m.first == 0 {
		m.first, m.began = done, now
	}
	if m.bar != nil {
		m.set(done, total)
		m.status.Store(new(m.describe(done, total, now)))
	} else if !now.Before(m.next) || m.wrote && done == total {
		fmt.Fprintf(m, "%s: step %d of %d, %s\n", printable(m.label), done, total, m.describe(done, total, now))
		m.next, m.wrote = now.Add(max(lineInterval, now.Sub(m.began)/50)), true
	}
}

func (m *meter) describe(done, total int, now time.Time) string {
	text := fmt.Sprintf("%v %.4g", m.shown, m.shown.of(m.sum/m.weight))
	if !math.IsNaN(m.validation) {
		text += fmt.Sprintf(", validation %.4g", m.shown.of(m.validation))
	}
	if done > m.first && done < total {
		left := float64(now.Sub(m.began)) * float64(total-done) / float64(done-m.first)
		text += fmt.Sprintf(", %v left", time.Duration(min(left, math.MaxInt64/2)).Round(time.Second))
	}
	return text
}
