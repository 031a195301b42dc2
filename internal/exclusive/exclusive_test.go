package exclusive

import (
	"errors"
	"testing"
)

func TestGuardAdmitsOneAtATime(t *testing.T) {
	var g Guard
	for range 2 {
		if err := g.Enter(); err != nil {
			t.Fatal(err)
		}
		if err := g.Enter(); !errors.Is(err, ErrBusy) {
			t.Fatalf("a second caller got %v", err)
		}
		g.Leave()
	}
}
