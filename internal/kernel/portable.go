package kernel

import "math"

// portable returns the routines written in Go. They run on any processor, and are the twins that others are tested against.
func portable[T Float]() table[T] {
	t := table[T]{
		fill: fillGo[T], scale: scaleGo[T], addScaled: addScaledGo[T], mix: mixGo[T],
		descent: descentGo[T], momentum: momentumGo[T], nesterov: nesterovGo[T], adam: adamGo[T],

		longSum: math.MaxInt, // these sums are in float64
		sumRows: sumRowsGo[T], maxRows: maxRowsGo[T], sumColumns: sumGo[T], maxColumns: maxGo[T],
		dot: dotGo[T], sumSquares: sumSquaresGo[T], zeroIfFinite: zeroIfFiniteGo[T],

		block: 1, copyRows: copyRowsGo[T], transpose: transposeGo[T], pool2x2: pool2x2Go[T], pool2x2Grad: pool2x2GradGo[T],

		normal: normalGo[T], uniform: uniformGo[T],

		panelLanes: 32 / sizeOf[T](), panelVectors: 3, panelRows: 24, panelStep: 1,
		matVec: matVecGo[T], filterGroup: 2, correlate: correlateGo[T],
	}
	for op := range t.unary {
		t.unary[op] = unaryGo[T](Unary(op))
	}
	for op := range t.binary {
		for steps := range 4 {
			t.binary[op][steps/2][steps%2] = binaryGo[T](Binary(op), steps/2, steps%2)
		}
	}
	for vectors := range t.panels {
		t.panels[vectors], t.offsetPanels[vectors] = panelGo[T], panelGo[T]
	}
	return t
}
