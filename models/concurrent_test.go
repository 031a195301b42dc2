package models_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/basinopt/basin/models"
)

// Under the race detector, this finds Gorgonia's shared counter if it is unguarded.
func TestModelsMayBeBuiltAtOnce(t *testing.T) {
	var group errgroup.Group
	for seed := range uint64(16) {
		group.Go(func() error {
			_, err := models.NewNetwork[float32](models.Network{Shape: []int{1, 4, 4}, Filters: []int{2}, Hidden: []int{3}, Classes: 2}, 2, seed)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}
