package main

import (
	"context"
	"errors"
	"testing"

	"github.com/basinopt/basin/train"
)

func TestItCarriesOn(t *testing.T) {
	want, err := fit(t.Context(), t.TempDir(), 200, nil)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = fit(ctx, dir, 200, func(p train.Point) error {
		if p.Step > 50 {
			cancel()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	got, err := fit(t.Context(), dir, 200, nil)
	if err != nil || got.Resumed <= 50 || got.Last.ValidationLoss != want.Last.ValidationLoss {
		t.Errorf("error %v, result %+v, want %+v", err, got, want)
	}
}
