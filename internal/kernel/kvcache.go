package kernel

import (
	"fmt"
	"math"
)

// PageSize is the number of places in a page of a [KVCache].
const PageSize = 16

// A KVCache holds the keys and values of one attention layer, each token's in a place of its own.
//
// A token follows the one in the place before it, unless it begins a page, where it may follow any in an earlier page.
// So the tokens form a tree, and texts that begin alike share those places.
type KVCache struct {
	heads, width int
	pitch        int       // of a value, which is padded to the narrowest panel that takes offsets
	keys         []float32 // (pages, heads, width, PageSize)
	values       []float32 // (pages, heads, PageSize, pitch)
	before       []int     // by page, the place that its first token follows, or −1
}

// NewKVCache returns a cache with no pages, for so many heads of keys of a width.
func NewKVCache(heads, width int) *KVCache {
	t := routines[float32]()
	return &KVCache{heads: heads, width: width, pitch: max(t.padded(width), 2*t.panelLanes)}
}

// Shape returns the number of pages, and the heads and their width.
func (c *KVCache) Shape() (pages, heads, width int) { return len(c.before), c.heads, c.width }

// Reserve makes room for so many pages, and may discard the contents. Memory is not touched until it is written.
func (c *KVCache) Reserve(pages int) {
	if pages <= len(c.before) {
		return
	}
	places := pages * c.heads * PageSize
	c.keys, c.values, c.before = aligned[float32](places*c.width), aligned[float32](places*c.pitch), make([]int, pages)
	for page := range c.before {
		c.before[page] = -1
	}
}

// CheckLinks returns an error unless each pair is a place and the one that it follows, or begins with −1 for no token.
func (c *KVCache) CheckLinks(links []float32) error {
	for ; len(links) > 0; links = links[2:] {
		place, previous := links[0], links[1]
		inside := place >= 0 && place < float32(len(c.before)*PageSize) && previous >= -1 && previous < place
		if place != -1 && (!inside || int(place)%PageSize != 0 && previous != place-1) {
			return fmt.Errorf("place %v cannot follow place %v in a cache of %d pages of %d", place, previous, len(c.before), PageSize)
		}
	}
	return nil
}

// Write stores a row of keys and one of values for each pair of links, which must have passed CheckLinks.
func (c *KVCache) Write(keys, values, links []float32) {
	features := c.heads * c.width
	for token := range len(links) / 2 {
		place := int(links[2*token])
		if place < 0 {
			continue
		}
		page, at := place/PageSize, place%PageSize
		if at == 0 {
			c.before[page] = int(links[2*token+1])
		}
		column := c.keys[page*features*PageSize+at:]
		for i, x := range keys[token*features:][:features] {
			column[i*PageSize] = x
		}
		for head := range c.heads {
			copy(c.values[c.valueAt(place, head):][:c.width], values[token*features+head*c.width:])
		}
	}
}

func (c *KVCache) valueAt(place, head int) int {
	return ((place/PageSize*c.heads+head)*PageSize + place%PageSize) * c.pitch
}

// length counts the token in a place and those that it follows.
func (c *KVCache) length(place int) (n int) {
	for ; place >= 0; place = c.before[place/PageSize] {
		n += place%PageSize + 1
	}
	return n
}

// A CachedAttention computes softmax(q·kᵀ/√width)·v for tokens of a cache, each over itself and those that it follows.
// The bits of a token's result depend neither on the other tokens of the call nor on the places of its text.
type CachedAttention struct {
	cache *KVCache
	group int // the query heads that share a head of keys
	pool  *Pool
	exp   func(dst, x []float32)
	minus func(dst, x, y []float32, rows, cols, xRow, yRow int)

	stretches    []stretch // of the running job
	dst, queries []float32
}

// A stretch is a few tokens that follow one another, and so read the cache together.
type stretch struct {
	first, count  int
	place, length int // of the last
}

const (
	stretchRows = 24  // the queries that meet a head's keys at once
	valueBlock  = 128 // the values that are summed at once
)

// NewCachedAttention plans the attention of so many query heads.
func NewCachedAttention(cache *KVCache, heads int, pool *Pool) *CachedAttention {
	return &CachedAttention{cache: cache, group: heads / cache.heads, pool: pool.orSerial(), exp: UnaryFunc[float32](Exp), minus: BinaryFunc[float32](Sub, 1, 0)}
}

// Run sets a row of dst for each row of the queries, whose tokens the cache has under those links. No token gives zeros.
func (a *CachedAttention) Run(dst, queries, links []float32) {
	c, most := a.cache, max(1, stretchRows/a.group)
	features, longest, keys := c.heads*a.group*c.width, 0, 0
	a.stretches = a.stretches[:0]
	for token := range len(links) / 2 {
		place, last := int(links[2*token]), len(a.stretches)-1
		switch {
		case place < 0:
			clear(dst[token*features:][:features])
			continue
		case token > 0 && links[2*token-2] >= 0 && links[2*token+1] == links[2*token-2] && a.stretches[last].count < most:
			s := &a.stretches[last]
			s.count, s.place = s.count+1, place
		default:
			a.stretches = append(a.stretches, stretch{first: token, count: 1, place: place})
		}
	}
	for i := range a.stretches {
		s := &a.stretches[i]
		s.length = c.length(s.place)
		longest, keys = max(longest, s.length), keys+s.length*s.count
	}
	const fromMemory = 16 // a key that few queries meet costs about as much as so many multiplications of each feature
	threads := a.pool.threadsFor(fromMemory * keys * features)
	reserve[float32](a.pool, threads, most*a.group*(c.width+c.pitch+1+roundUp(longest, valueBlock)))
	a.dst, a.queries = dst, queries
	a.pool.run(a, len(a.stretches)*c.heads, threads)
	a.dst, a.queries = nil, nil
}

func (a *CachedAttention) task(worker, i int) {
	c := a.cache
	s, head := a.stretches[i/c.heads], i%c.heads
	rows, room := s.count*a.group, scratch[float32](a.pool, worker)
	take := func(n int) (part []float32) { part, room = room[:n], room[n:]; return part }
	sums, queries, totals, shares := take(rows*c.pitch), take(rows*c.width), take(rows), take(rows*s.length)
	at := func(row int) int { return (((s.first+row/a.group)*c.heads+head)*a.group + row%a.group) * c.width }
	for row := range rows {
		Scale(queries[row*c.width:][:c.width], float32(1/math.Sqrt(float64(c.width))), a.queries[at(row):])
	}
	c.score(shares, queries, rows, head, s)
	for row := range rows {
		all, total := shares[row*s.length:][:s.length], totals[row:row+1]
		seen := all[:s.length-(s.count-1-row/a.group)]
		Max(total, seen, 1, len(seen), 1)
		a.minus(seen, seen, total, 1, len(seen), 0, 0)
		a.exp(seen, seen)
		Sum(total, seen, 1, len(seen), 1)
		clear(all[len(seen):])
	}
	c.mix(sums, shares, rows, head, s)
	for row := range rows {
		Scale(a.dst[at(row):][:c.width], 1/totals[row], sums[row*c.pitch:])
	}
}

// score multiplies the queries by a head's keys, page by page from the last.
func (c *KVCache) score(scores, queries []float32, rows, head int, s stretch) {
	t := routines[float32]()
	for place, end := s.place, s.length; place >= 0; place = c.before[place/PageSize] {
		count, keys := place%PageSize+1, c.keys[(place/PageSize*c.heads+head)*c.width*PageSize:]
		end -= count
		p := panel{m: rows, k: c.width, cRow: s.length, aRow: c.width, aCol: 1, bRow: PageSize}
		for j := 0; j < count; j += p.n {
			p.n = t.nextPanel(count-j, t.widestPanel(rows))
			t.multiplyPanel(scores[end+j:], queries, keys[j:], &p)
		}
	}
}

// mix multiplies the shares by a head's values. Its blocks are of positions, since those of pages would have the
// rounding depend on where the text branched from another.
func (c *KVCache) mix(sums, shares []float32, rows, head int, s stretch) {
	var offsets [valueBlock]int
	t, place := routines[float32](), s.place
	for end := s.length; end > 0; {
		start := (end - 1) / valueBlock * valueBlock
		for i := end - start - 1; i >= 0; i-- {
			if offsets[i] = c.valueAt(place, head); place%PageSize == 0 {
				place = c.before[place/PageSize]
			} else {
				place--
			}
		}
		p := panel{m: rows, k: end - start, cRow: c.pitch, aRow: s.length, aCol: 1, offsets: offsets[:], add: end < s.length}
		for j := 0; j < c.pitch; j += p.n {
			p.n = t.nextPanel(c.pitch-j, t.widestPanel(2))
			t.multiplyPanel(sums[j:], shares[start:], c.values[j:], &p)
		}
		end = start
	}
}
