package formula

// PhiloxRounds is the number of rounds of the generator in kernel/philox.go.
const PhiloxRounds = 7

// SqrtHalf is √½ as a float32.
const SqrtHalf = 0x3f3504f3

// The constants of kernel/philox.go. A back end does that file's operations in the same order, and fuses none.
var (
	PhiloxMultipliers = [2]uint64{0xd2511f53, 0xcd9e8d57}
	PhiloxIncrements  = [2]uint64{0x9e3779b9, 0xbb67ae85}

	LogSeries = []float64{-1.99999994, 1.0000075, -0.66669212, 0.499378139, -0.398266958, 0.345564121, -0.322524958, 0.197907015}
	SinSeries = []float64{1.57079632, -0.64596376, 0.0796899183, -0.00467414384, 0.000151671704}
	CosSeries = []float64{0.999999953, -1.2336982, 0.253650674, -0.0208105152, 0.000858134467}
)
