package zeroth

import "slices"

// Samples are a step's values for each sample of its batch.
type Samples struct {
	Count  int       // J; 1 for a plain function
	Probes []float64 // K × J, row by row
	Centre []float64 // J at the weights, or none if they were not evaluated
}

// Differences overwrites Probes with each value less its sample's baseline, and returns it. The baseline is the
// value at the weights or else the mean over the probes, and a sample that no probe changes gets exact zeros.
func (s Samples) Differences(fromCentre bool) []float64 {
	for j := range s.Count {
		origin, mean := s.Probes[j], 0.0
		if fromCentre {
			origin = s.Centre[j]
		}
		for at := j; !fromCentre && at < len(s.Probes); at += s.Count {
			mean += s.Probes[at] - origin
		}
		mean /= float64(len(s.Probes) / s.Count)
		for at := j; at < len(s.Probes); at += s.Count {
			s.Probes[at] = s.Probes[at] - origin - mean
		}
	}
	return s.Probes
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
