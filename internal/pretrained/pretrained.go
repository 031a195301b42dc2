// Package pretrained holds the size of a zeroth-order step on a pretrained model, for the library and the catalog alike.
package pretrained

// A Step is ZoVH's first rate and its radius, in root mean squares of the starting weights.
type Step struct{ Rate, Radius float64 }

// StepFor departs from the solvers' own hundredth of each. Adapters need more, since half of each starts at zero
// and they change the model only through their product. All the weights of a trained model bear less.
func StepFor(allWeights bool) Step {
	if allWeights {
		return Step{Rate: 5e-4, Radius: 5e-3}
	}
	return Step{Rate: 0.2, Radius: 0.25}
}
