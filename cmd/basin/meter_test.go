package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestARedirectedRunWritesPlainLines(t *testing.T) {
	log := func(eager bool, first int, pause time.Duration) string {
		var out strings.Builder
		synctest.Test(t, func(*testing.T) {
			m := newMeter(newProgress(&out, "adamw", 8), "adamw", shownLoss{}, eager)
			for done := first; done <= 8; done++ {
				time.Sleep(pause)
				m.step(done, 8, float64(10-done))
				m.validation = 0.5
			}
		})
		return out.String()
	}
	for _, c := range [][2]string{
		{log(true, 1, 4*time.Second), "adamw: step 1 of 8, loss 9\nadamw: step 4 of 8, loss 6, validation 0.5, 16s left\n" +
			"adamw: step 7 of 8, loss 3, validation 0.5, 4s left\nadamw: step 8 of 8, loss 2, validation 0.5\n"},
		// The steps before a resumption took none of this time.
		{log(false, 5, 6*time.Second), "adamw: step 6 of 8, loss 4, validation 0.5, 12s left\nadamw: step 8 of 8, loss 2, validation 0.5\n"},
		{log(false, 1, time.Second), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got\n%swant\n%s", c[0], c[1])
		}
	}
}
