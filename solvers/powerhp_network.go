package solvers

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
)

// The constants of the network rule. docs/solvers.md gives the reasons.
const (
	networkMomentum, squareMemory = 0.9, 0.99
	whitenedMemory                = 0.95
	observeEvery, refreshEvery    = 10, 20

	warmUpShare                = 0.05
	vectorRate, trainedRate    = 2, 0.2 // over a random matrix's
	leastDecay, fittedDecay    = 0.05, 0.25
	growthShare, fittedGrowth  = 0.8, 0.3
	fittedBelow                = 0.2 // of the first loss
	layersGrowUntil            = 0.5
	shortestRun, assumedLength = 100, 4000
)

// networkStep is a step of the network rule. A Power or a Radius that is set acts as in the paper.
func (st *powerHPState[T]) networkStep(p *PowerHP, seed uint64, levels *lossLevels) error {
	n := st.network
	radius, radiusErr := p.Radius.at("Radius", st.Steps, p.Steps, 0)
	power, powerErr := p.Power.at("Power", st.Steps, p.Steps, 0)
	count, countErr := probes(p.Probes)
	if err := cmp.Or(check.NonNegative("Steps", float64(p.Steps)), radiusErr, powerErr, countErr, n.plan(&st.Weights)); err != nil {
		return err
	}
	r, evenness := progress(st.Steps, cmp.Or(p.Steps, assumedLength)), n.evenness

	// g = Σⱼ cⱼ∇lossⱼ, where cⱼ falls with the loss only where some samples seem to be wrong.
	probe := func(k int) ([]T, float64, error) { return st.lossesNear(radius, random.Derive(seed, uint64(k))) }
	weigh := func(k int, losses []T) []T {
		evenness = evenness.With(st.evenness(levels, losses), levelMemory)
		if p.Power != nil {
			return st.exponentiate(levels, losses, power, k)
		}
		if mixed := networkPower(st.Steps, r, evenness.Value(), levels.left()); mixed > 0 {
			return st.mixPowers(levels, losses, mixed)
		}
		return st.equalCoefficients(len(losses))
	}
	if err := st.sumProbes(count, levels, probe, weigh); err != nil {
		return err
	}

	// Dividing g by √v frees all that follows of the loss's units.
	share := 1 / float64(count*st.Pending.Samples)
	factor, v, err := shifted(st.normalizer, power, &st.levels, levels).
		FactorOver(squareMemory, share*share*kernel.SumSquares(st.grad), st.Dim, p.Clip, true)
	if err := cmp.Or(err, check.Update[T](n.largestScale()*float64(st.Dim))); err != nil {
		return err
	}
	if err := st.Commit(); err != nil {
		return err
	}
	st.normalizer, n.evenness, st.velocity = v, evenness, st.Vector(st.velocity)

	// As the model comes to fit its samples, its weights are held back more.
	fit := max(0, 1-levels.left()/fittedBelow)
	own := pace{networkRate(st.Steps, p.Steps), leastDecay + fittedDecay*fit}
	if n.trained {
		own = pace{trainedRate * own.rate, 0}
	}
	for i := range st.Parts {
		part, l := &st.Parts[i], &n.layers[i]
		if r < layersGrowUntil && st.Steps%4 == 0 {
			l.scale = max(l.scale, (growthShare-fittedGrowth*fit)*rms(part.Data))
		}
		g, mean, factor := part.Of(st.grad), part.Of(st.velocity), check.Narrow[T](factor*share)
		if l.whitener == nil {
			l.moveVector(part.Data, mean, g, factor, own.rate, st.Steps)
		} else {
			l.moveMatrix(part.Data, n.lookAhead(mean, g, networkMomentum, factor), n.scratch, own, st.Steps)
		}
	}
	return nil
}

// networkPower is N̄ times the first loss after the share r of a run, or 0 for no power.
func networkPower(step int, r, evenness, left float64) float64 {
	settled := r > 0.04 && step >= 100 // left is a mean over about so many steps
	switch {
	case evenness < 0.5: // a few samples hold most of the loss, as with outliers
		return firstPower + powerGain*r*left
	case evenness < 0.9 && left > 0.45 && settled: // some stay unfitted when the rest are learnt, as with wrong labels
		return 3*firstPower + powerGain*r*left
	}
	return 0
}

// networkRate is the length of a step, as a share of the weight's scale.
func networkRate(step, steps int) float64 {
	t, total := float64(step), float64(steps)
	if steps == 0 {
		return 0.2 * min((t+1)/50, 1) / math.Sqrt(t+shortestRun)
	}
	return min((t+1)/(warmUpShare*total), 1) * max(total-t, 1) / total / math.Sqrt(max(total, shortestRun))
}

// moveMatrix takes w ← (1 − rate·decay)·w − rate·s·U/rms(U), with U = L^−½·u·R^−½ for Nesterov's update u.
func (l *layer[T]) moveMatrix(w, u, scratch []T, own pace, step int) {
	if step%observeEvery == 0 {
		l.whitener.Observe(u, l.memory, scratch)
	}
	if step%refreshEvery == 0 {
		l.whitener.Refresh(l.memory, scratch)
	}
	l.whitener.Whiten(u, l.memory, scratch)
	square := kernel.SumSquares(u) / float64(len(u))
	if l.square = l.square.With(square, whitenedMemory); square > 0 {
		// No step is more than twice the usual length.
		length := own.rate * l.scale / math.Sqrt(max(l.square.Value(), square/4))
		kernel.Mix(w, T(1-own.rate*own.decay), w, -check.Narrow[T](length), u)
	}
}

// moveVector takes Adam's step on factor·g. The warm-up stands in for the correction of the mean's bias.
func (l *layer[T]) moveVector(w, mean, g []T, factor T, rate float64, step int) {
	kernel.Adam(w, mean, l.memory, g, kernel.AdamStep[T]{
		Rate: T(vectorRate * rate * l.scale), Beta1: networkMomentum, Beta2: squareMemory, Epsilon: 1e-8, Shrink: 1, GradScale: factor,
		InvSqrtBias2: T(1 / math.Sqrt(1-math.Pow(squareMemory, float64(step+1)))),
	})
}

func rms[T kernel.Float](x []T) float64 { return math.Sqrt(kernel.SumSquares(x) / float64(len(x))) }
