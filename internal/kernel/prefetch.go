package kernel

// Prefetch brings scattered rows of a long table into the cache. Its loads do not wait for each
// other, so their misses overlap, where work on one row after another would sit out each in turn.
// Rows outside the table are passed over. The result means nothing, but keeps the loads alive.
//
//go:noinline
func Prefetch[T Float, I int | Float](table []T, rows []I, width int) (sum T) {
	const cached, lines = 1 << 18, 4 // the processor itself fetches the rest of a longer row
	if len(table) <= cached {
		return 0
	}
	step := lineLength[T]()
	reach := min(width, lines*step)
	for _, row := range rows {
		if first := int(row) * width; first >= 0 && first <= len(table)-width {
			for i := 0; i < reach; i += step {
				sum += table[first+i]
			}
		}
	}
	return sum
}
