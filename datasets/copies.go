package datasets

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/basinopt/basin/internal/random"
)

// findCopies keeps rows that are equal in every column in use on one side of a split, unless they repeat by chance.
// A test row that was also trained on would score memory, not learning.
func (t *Table) findCopies() {
	s := t.data
	keys := s.keys(&t.schema)
	rows := len(keys)
	var test []uint64
	if t.test != nil {
		test = t.test.keys(&t.schema)
	}
	sorted := slices.Clone(keys)
	slices.Sort(sorted)
	sorted = slices.Compact(sorted)
	distinct, shared := len(sorted), 0
	for _, key := range test {
		if _, found := slices.BinarySearch(sorted, key); found {
			shared++
		}
	}
	if distinct == rows && shared == 0 || distinct <= fewValues {
		return
	}

	// Were the columns independent, n rows drawn from m equally likely ones would be m(1 - (1 - 1/m)ⁿ) different ones.
	peers := s.comparePeers(keys)
	odds, targetOdds := s.oddsOfEqualCells(&t.schema)
	quantity := t.schema.Target.Categories == nil
	if quantity && 5*distinct >= 6*peers.distinct { // and one that the features do not all but decide
		odds *= targetOdds
	}
	odds = max(odds, 1e-100)
	met := -math.Expm1(float64(rows) * math.Log1p(-odds))
	// Columns that depend on each other allow fewer rows than that. Then equal features often have different targets,
	// and a rounded quantity is about as often a step away as it is equal.
	natural := peers.differ > 0 && (peers.agree*(1-targetOdds) <= 4*peers.differ*targetOdds || quantity && peers.agree <= 2*peers.near)
	if !natural && !byChance(shared, met*float64(len(test))) {
		t.notices = append(t.notices, "test rows: the training file also has "+plural(shared, "row")+" of these, which flatters the score")
	}
	if natural || byChance(rows-distinct, max(0, float64(rows)-met/odds)) || !s.rules.Revised() {
		return
	}
	first := make(map[uint64]int32, distinct)
	t.copies = make([]int32, rows)
	for e, key := range slices.Backward(keys) {
		first[key] = int32(e)
	}
	for e, key := range keys {
		t.copies[e] = first[key]
	}
	t.notices = append(t.notices, "found "+plural(rows-distinct, "repeated row")+"; copies stay on one side of the split (File.SplitCopies deals them out like others)")
}

// byChance allows twice the expected count, since columns are seldom independent, and three deviations more.
func byChance(count int, expected float64) bool {
	return float64(count) <= 2*expected+3*math.Sqrt(expected)
}

// values yields each example's features, as numbers or as indices of categories. It reuses the slice.
func (s *sheet) values(schema *Schema, examples []int) iter.Seq2[int, []float64] {
	return func(yield func(int, []float64) bool) {
		matchers, buffer, values := s.matchers(schema), s.Buffer(), make([]float64, len(s.features))
		for _, e := range examples {
			row := s.Row(buffer, s.rows[e])
			for k, j := range s.features {
				if j < 0 {
					values[k] = 0
				} else if matchers[k] != nil {
					values[k] = float64(matchers[k].match(row[j]))
				} else {
					values[k] = s.number(j, row[j])
				}
			}
			if !yield(e, values) {
				return
			}
		}
	}
}

// valueKey is equal for equal values, and for all that are missing.
func valueKey(v float64) uint64 {
	if math.IsNaN(v) {
		return math.MaxUint64
	}
	return math.Float64bits(v + 0) // adding 0 turns -0 into 0
}

// keys returns a hash of each example: that of its features, XORed with targetKey.
// Should two different rows have the same, they merely stay together.
func (s *sheet) keys(schema *Schema) []uint64 {
	keys := make([]uint64, len(s.rows))
	for e, values := range s.values(schema, upTo(len(s.rows))) {
		for _, v := range values {
			keys[e] = random.Derive(keys[e], valueKey(v))
		}
		keys[e] ^= s.targetKey(e)
	}
	return keys
}

func (s *sheet) targetKey(e int) uint64 { return random.Derive(1, valueKey(s.targets[e])) }

// peers describes the examples that have the same features as another.
type peers struct {
	distinct int // rows of features
	// Summed over those examples: the shares of their peers with the same target, with another, and with one that
	// is only the smallest step away.
	agree, differ, near float64
}

func (s *sheet) comparePeers(keys []uint64) (p peers) {
	targets, step := slices.Compact(slices.Sorted(slices.Values(s.targets))), math.Inf(1)
	for i := 1; i < len(targets); i++ {
		step = min(step, targets[i]-targets[i-1])
	}
	type row struct {
		features uint64
		target   float64
	}
	rows := make([]row, len(keys))
	for e := range rows {
		rows[e] = row{keys[e] ^ s.targetKey(e), s.targets[e]}
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.features, b.features), cmp.Compare(a.target, b.target))
	})
	for start, end := 0, 0; start < len(rows); start = end {
		run, before, near := 0.0, 0.0, 0.0 // rows with this target, and with the one a step below
		for ; end < len(rows) && rows[end].features == rows[start].features; end++ {
			if end > start && rows[end] != rows[end-1] {
				if before, run = run, 0; rows[end].target-rows[end-1].target > 1.5*step {
					before = 0
				}
			}
			run, near = run+1, near+before
		}
		if p.distinct++; end-start > 1 {
			n, share := float64(end-start), shareOfEqualPairs(rows[start:end])
			p.agree, p.differ, p.near = p.agree+n*share, p.differ+n*(1-share), p.near+2*near/(n-1)
		}
	}
	return p
}

// oddsOfEqualCells returns the probability that two rows would have the same features if their columns were
// independent, and that they have the same target.
func (s *sheet) oddsOfEqualCells(schema *Schema) (features, target float64) {
	const mostCells = 1 << 21 // a larger table is sampled
	rows, size := uint64(len(s.rows)), uint64(max(mostCells/len(s.features), 500))
	sample := slices.DeleteFunc(upTo(len(s.rows)), func(e int) bool { return random.Derive(2, uint64(e))%rows >= size })
	columns, targets := make([][]uint64, len(s.features)), []uint64(nil)
	for e, values := range s.values(schema, sample) {
		for k, v := range values {
			columns[k] = append(columns[k], valueKey(v))
		}
		targets = append(targets, valueKey(s.targets[e]))
	}
	features = 1
	for _, column := range columns {
		slices.Sort(column)
		features *= shareOfEqualPairs(column)
	}
	slices.Sort(targets)
	return features, shareOfEqualPairs(targets)
}

func shareOfEqualPairs[E comparable](sorted []E) float64 {
	pairs, run := 0.0, 0.0
	for i := 1; i < len(sorted); i++ {
		if run++; sorted[i] != sorted[i-1] {
			run = 0
		}
		pairs += run
	}
	return 2 * pairs / float64(len(sorted)) / float64(len(sorted)-1)
}
