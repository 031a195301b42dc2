package graph

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/tally"
)

// LimitActivations has every [Machine] and [Objective] that is compiled from g hereafter, a solver's included, keep
// about so many bytes of activations for its gradient, or as few as it can. The backward pass computes the others again,
// which takes at most one more forward pass and changes no result. A program that is within the limit stays as it is.
//
// A limit that is not positive is none, which is the default.
func LimitActivations(g *gorgonia.ExprGraph, bytes int64) {
	if g != nil {
		tally.Of(g).ActivationLimit.Store(max(bytes, 0))
	}
}
