//go:build !static

package main

import (
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/graph/cuda"
)

func openGPU(choice deviceChoice, nth int, tf32 bool) (*graph.Device, error) {
	if !choice.numbered {
		cards, err := cuda.Cards()
		if err != nil {
			return nil, err
		}
		choice.card = nth % max(cards, 1)
	}
	if tf32 {
		return cuda.Open(cuda.Card(choice.card), cuda.TF32())
	}
	return cuda.Open(cuda.Card(choice.card))
}
