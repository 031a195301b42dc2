package datasets

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
)

// Batches deals out the rows of a set. A batch depends only on the seed and its number,
// so two runs see the same batches, and a resumed run needs only its step.
type Batches[T Float] struct {
	Set  *Set[T]
	Seed uint64
	// Replace draws every row independently. By default each pass takes all rows once, in a new order,
	// and a batch that reaches the end of a pass goes on into the next.
	Replace bool

	rows  []int // of the latest batch
	order []int // of the pass below
	pass  int
}

// Fill writes batch number step, counted from 0, into x and y. The length of x sets the batch size.
func (b *Batches[T]) Fill(x, y []T, step int) error {
	n := b.Set.Rows()
	if n == 0 || step < 0 {
		return fmt.Errorf("datasets: there is no batch %d of a set of %d rows", step, n)
	}
	size := len(x) / b.Set.Features
	if len(x) != size*b.Set.Features || len(y) != size*b.Set.targets() {
		return fmt.Errorf("datasets: x and y have %d and %d values, but a row has %d and %d", len(x), len(y), b.Set.Features, b.Set.targets())
	}
	if len(b.rows) != size {
		b.rows = make([]int, size)
	}
	if b.Replace {
		rng := b.stream(step)
		for i := range b.rows {
			b.rows[i] = below(n, rng.Uint64())
		}
	} else {
		for done := 0; done < size; {
			at := step*size + done
			b.shuffle(at/n, n)
			done += copy(b.rows[done:], b.order[at%n:])
		}
	}
	b.Set.gather(x, y, b.rows)
	return nil
}

func (b *Batches[T]) shuffle(pass, n int) {
	if len(b.order) != n {
		b.order = make([]int, n)
	} else if pass == b.pass {
		return
	}
	b.pass = pass
	rng := b.stream(pass)
	for i := range b.order {
		j := below(i+1, rng.Uint64())
		b.order[i] = b.order[j]
		b.order[j] = i
	}
}

// stream returns a generator by value, which keeps Fill free of allocations.
func (b *Batches[T]) stream(label int) (rng rand.PCG) {
	rng.Seed(b.Seed, uint64(label)*0x9e3779b97f4a7c15+1)
	return rng
}

// below maps 64 random bits to [0, n).
func below(n int, random uint64) int {
	high, _ := bits.Mul64(random, uint64(n))
	return int(high)
}
