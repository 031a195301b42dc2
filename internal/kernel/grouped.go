package kernel

// GroupedProduct multiplies each row of x, of k elements, by the k×n matrix that its choice numbers. It suits small
// matrices, and runs of equal choices. A row's bits do not depend on the other rows.
func GroupedProduct[T Float](dst, x, matrices, choices []T, k, n int) {
	t := routines[T]()
	for row := 0; row < len(choices); {
		p := panel{m: 1, k: k, cRow: n, aRow: k, aCol: 1, bRow: n}
		for row+p.m < len(choices) && choices[row+p.m] == choices[row] {
			p.m++
		}
		for j := 0; j < n; j += p.n {
			p.n = t.nextPanel(n-j, t.widestPanel(p.m))
			t.multiplyPanel(dst[row*n+j:], x[row*k:], matrices[int(choices[row])*k*n+j:], &p)
		}
		row += p.m
	}
}
