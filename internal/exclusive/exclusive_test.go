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

func TestLatchStaysShutAfterTwoHaveMet(t *testing.T) {
	var l Latch
	for range 2 {
		if err := l.Enter(); err != nil {
			t.Fatal(err)
		}
		l.Leave()
	}
	first, second := l.Enter(), l.Enter()
	l.Leave()
	if later := l.Enter(); first != nil || !errors.Is(second, ErrShared) || !errors.Is(later, ErrShared) {
		t.Errorf("got %v, %v and %v", first, second, later)
	}
}
