package cartpole

import (
	"math"
	"math/rand/v2"
)

// The system, in metres, kilograms and seconds.
const (
	gravity            = 9.8
	cartMass, poleMass = 1.0, 0.1
	halfPole           = 0.5
	halfTrack          = 2.4
	maxForce           = 10.0
	tick, ticks        = 0.025, 200
)

// A cart carries a pole, which is upright at an angle of 0.
type cart struct{ x, speed, angle, spin, sin, cos float64 }

// hanging returns a cart near the middle of the track, with its pole near the bottom.
func hanging(rng *rand.Rand) cart {
	noise := func() float64 { return 0.2 * rng.NormFloat64() }
	c := cart{x: noise(), speed: noise(), angle: math.Pi + noise(), spin: noise()}
	c.sin, c.cos = math.Sincos(c.angle)
	return c
}

// observations is the number of values that observe appends.
const observations = 5

func (c *cart) observe(dst []float32) []float32 {
	return append(dst, float32(c.x/2), float32(c.speed/2), float32(c.sin), float32(c.cos), float32(c.spin/4))
}

// push applies a share of the greatest force for one tick, and returns that tick's cost: from 0 with the pole upright
// and still in the middle of the track, to 1 with it hanging. A cart that has left the track stays there, at a cost of 1.
func (c *cart) push(share float64) float64 {
	const mass = cartMass + poleMass
	if math.Abs(c.x) > halfTrack {
		return 1
	}
	pull := (maxForce*share + poleMass*halfPole*c.spin*c.spin*c.sin) / mass
	turning := (gravity*c.sin - c.cos*pull) / (halfPole * (4.0/3 - poleMass*c.cos*c.cos/mass))
	c.speed += tick * (pull - poleMass*halfPole*turning*c.cos/mass)
	c.spin += tick * turning
	c.x += tick * c.speed
	c.angle += tick * c.spin
	c.sin, c.cos = math.Sincos(c.angle)
	upright, central, still := (1+c.cos)/2, max(0, 1-c.x*c.x/(halfTrack*halfTrack)), 1/(1+c.spin*c.spin/25)
	return 1 - upright*central*still
}
