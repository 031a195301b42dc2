package passes

import "github.com/basinopt/basin/graph/internal/ir"

// A rowAxis is an axis whose position p belongs to row p/run % batch.
type rowAxis struct{ axis, run int }

// findRowAxis returns the one axis of w along which the row changes, where element i of its base belongs to
// row i/stride % batch. It fails if there are several, or if w leaves out some rows.
func findRowAxis(w ir.View, stride, batch int) (rowAxis, bool) {
	period := stride * batch
	axis, within := -1, w.Offset%period
	for i, step := range w.Strides {
		switch n := w.Shape[i]; {
		case n == 1 || step%period == 0:
		case axis < 0 && stride%step == 0 && n*step%period == 0:
			axis = i
		default:
			within += (n - 1) * step
		}
	}
	if axis < 0 || within >= w.Strides[axis] {
		return rowAxis{}, false
	}
	return rowAxis{axis, stride / w.Strides[axis]}, true
}
