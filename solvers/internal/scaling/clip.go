package scaling

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
)

// firstGradients is how many gradients set the unit of RelativeClip.
const firstGradients = 10

// ClipUnit is the geometric mean of the norms of the first gradients that are not
// zero. It is a value, so that a step can keep the next one only if it succeeds.
type ClipUnit struct {
	count  int
	logSum float64
}

// Limit returns the largest norm that Clip and RelativeClip allow, or 0 for any,
// and the unit to keep if the step succeeds.
func (u ClipUnit) Limit(clip, relativeClip, norm float64) (float64, ClipUnit, error) {
	if err := cmp.Or(check.NonNegative("Clip", clip), check.NonNegative("RelativeClip", relativeClip)); err != nil {
		return 0, u, err
	}
	if relativeClip == 0 || norm == 0 || !check.Finite(norm) {
		return clip, u, nil
	}
	if u.count < firstGradients {
		u = ClipUnit{u.count + 1, u.logSum + math.Log(norm)}
	}
	limit := relativeClip * math.Exp(u.logSum/float64(u.count))
	return min(limit, cmp.Or(clip, limit)), u, nil
}

// Fields lists what a checkpoint holds.
func (u *ClipUnit) Fields(c *checkpoint.Codec) {
	if c.Section("first gradients", u.count > 0) {
		c.Int(&u.count)
		c.Float(&u.logSum)
	}
}
