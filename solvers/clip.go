package solvers

import (
	"cmp"
	"math"
)

// firstGradients is how many gradients set the unit of RelativeClip.
const firstGradients = 10

// clipUnit is the geometric mean of the norms of the first gradients that are not
// zero. It is a value, so that a step can keep the next one only if it succeeds.
type clipUnit struct {
	count  int
	logSum float64
}

// limit returns the largest norm that Clip and RelativeClip allow, or 0 for any,
// and the unit to keep if the step succeeds.
func (u clipUnit) limit(clip, relativeClip, norm float64) (float64, clipUnit, error) {
	if err := cmp.Or(nonNegative("Clip", clip), nonNegative("RelativeClip", relativeClip)); err != nil {
		return 0, u, err
	}
	if relativeClip == 0 || norm == 0 || !finite(norm) {
		return clip, u, nil
	}
	if u.count < firstGradients {
		u = clipUnit{u.count + 1, u.logSum + math.Log(norm)}
	}
	limit := relativeClip * math.Exp(u.logSum/float64(u.count))
	return min(limit, cmp.Or(clip, limit)), u, nil
}

func (u *clipUnit) fields(c *codec) {
	if c.section("first gradients", u.count > 0) {
		c.int(&u.count)
		c.float(&u.logSum)
	}
}
