package zeroth

import "slices"

// Samples are a step's values for each sample of its batch.
type Samples struct {
	Count  int       // J; 1 for a plain function
	Probes []float64 // K × J, row by row
	Centre []float64 // J at the weights, or none if they were not evaluated
}

// values holds what an oracle found at some points: a row of samples for each, and its mean.
type values struct {
	means, samples []float64
	width          int
}

func (v *values) resize(points, width int) {
	v.means, v.samples = slices.Grow(v.means[:0], points)[:points], slices.Grow(v.samples[:0], points*width)[:points*width]
	v.width = width
}

func (v *values) row(i int) []float64 { return v.samples[i*v.width:][:v.width] }

// moveFirst moves the first point to one, which has room for it.
func (v *values) moveFirst(one *values) {
	one.means[0] = v.means[0]
	copy(one.samples, v.samples)
	v.means, v.samples = slices.Delete(v.means, 0, 1), slices.Delete(v.samples, 0, v.width)
}
