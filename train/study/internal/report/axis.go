package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
)

// Axes stay inside these magnitudes, so that their arithmetic cannot overflow.
const tiny, huge = 1e-150, 1e150

// fit makes an axis show the values, on a log scale if they span decades.
// Zeros then lie on its lower end.
func fit(axis *plot.Axis, values []float64) {
	positive := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v < tiny })
	low, high := slices.Min(values), min(slices.Max(values), huge)
	if low >= 0 && len(positive) > 0 && high > 30*slices.Min(positive) {
		fitLog(axis, slices.Min(positive), high)
	} else {
		fitLinear(axis, low, high)
	}
}

func fitLinear(axis *plot.Axis, low, high float64) {
	low, high = min(max(low, -huge), huge), min(max(high, -huge), huge)
	margin := (high - low) * 0.04
	if margin <= 1e-9*math.Abs(high)+tiny {
		margin = max(0.05*math.Abs(high), 1e-9)
	}
	axis.Min, axis.Max = low-margin, high+margin
}

func fitLog(axis *plot.Axis, low, high float64) {
	margin := math.Pow(high/low, 0.04)
	axis.Min, axis.Max, axis.Scale, axis.Tick.Marker = low/margin, high*margin, plot.LogScale{}, plot.TickerFunc(logTicks)
}

// clamp keeps a value where the axis's scale is defined, and near enough to be clipped.
func clamp(axis *plot.Axis, v float64) float64 {
	if _, log := axis.Scale.(plot.LogScale); log {
		return min(max(v, axis.Min), huge)
	}
	reach := 100 * (axis.Max - axis.Min)
	return min(max(v, axis.Min-reach), axis.Max+reach)
}

// linearTicks marks three to six multiples of 1, 2 or 5 times a power of ten.
func linearTicks(low, high float64) (ticks []plot.Tick) {
	exponent := int(math.Floor(math.Log10((high - low) / 6)))
	var step float64
	for _, multiple := range []float64{1, 2, 5, 10} {
		if step = multiple * math.Pow10(exponent); (high-low)/step <= 6 {
			break
		}
	}
	size, first := max(-low, high), math.Ceil(low/step-1e-9)
	for i := 0.0; i < 8 && (first+i)*step <= high+step*1e-9; i++ {
		v := min(max((first+i)*step+0, low), high)
		label := strconv.FormatFloat(v, 'f', max(0, -int(math.Floor(math.Log10(step)+1e-9))), 64)
		switch {
		case math.Abs(v) < step/2:
			label = "0"
		case size >= 1e7 || size < 1e-3:
			label = digits(v, 6)
		case size >= 1e4 && step >= 1e3:
			label = whole(v/1e3) + "k"
		}
		ticks = append(ticks, plot.Tick{Value: v, Label: strings.ReplaceAll(label, "-", "−")})
	}
	return ticks
}

// logTicks labels at most seven powers of ten, and 2 and 5 times them in a short range.
func logTicks(low, high float64) (ticks []plot.Tick) {
	decades := math.Log10(high / low)
	stride := int(decades/7) + 1
	for exponent := int(math.Floor(math.Log10(low))); math.Pow10(exponent) <= high; exponent++ {
		for multiple := 1; multiple < 10 && (multiple == 1 || decades < 5); multiple++ {
			tick := plot.Tick{Value: float64(multiple) * math.Pow10(exponent)}
			switch {
			case decades < 2 && (10%multiple == 0 || decades < 0.7):
				tick.Label = digits(tick.Value, 1)
			case multiple == 1 && exponent%stride == 0:
				tick.Label = strings.ReplaceAll(fmt.Sprint("1e", exponent), "-", "−")
				if exponent == 0 || low > 1e-4 && high < 1e5 {
					tick.Label = fmt.Sprint(tick.Value)
				}
			}
			if low <= tick.Value && tick.Value <= high && (stride < 5 || tick.Label != "") {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}
