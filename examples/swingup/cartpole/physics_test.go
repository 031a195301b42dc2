package cartpole

import (
	"math"
	"testing"
)

// The force's work must equal the gain in energy, to within the integrator's error.
func TestWorkBecomesEnergy(t *testing.T) {
	energy := func(c cart) float64 {
		across, down := c.speed+halfPole*c.spin*c.cos, halfPole*c.spin*c.sin
		pole := (across*across+down*down)/2 + halfPole*halfPole*c.spin*c.spin/6 + gravity*halfPole*c.cos
		return cartMass*c.speed*c.speed/2 + poleMass*pole
	}
	for _, share := range []float64{0, 0.1} {
		c := cart{angle: 2, sin: math.Sin(2), cos: math.Cos(2)}
		start := energy(c)
		for range 60 {
			c.push(share)
			if gain, work := energy(c)-start, share*maxForce*c.x; math.Abs(gain-work) > 0.02+0.03*work {
				t.Fatalf("the energy rose by %v for a work of %v", gain, work)
			}
		}
	}
}
