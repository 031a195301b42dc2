package train

import (
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"time"
)

// A codec writes or reads the settings and the snapshot of a checkpoint, so that one list of fields serves both ways.
// Every number is 8 little-endian bytes, and a length precedes what it counts. It keeps the first error.
type codec struct {
	data []byte    // what was written
	from io.Reader // nil while writing
	left int64     // bytes that from still has
	err  error
	word [8]byte
}

func (c *codec) settings(s *settings) {
	for _, texts := range []*map[string]string{&s.given, &s.found, &s.notes} {
		codeMap(c, texts, c.text)
	}
}

func (c *codec) snapshot(s *snapshot) {
	p := &s.Progress
	c.point(&p.Now)
	c.ints(&p.LastCost, &p.BestAt, &p.Restarted)
	c.float(&p.LossSum)
	codeList(c, &p.History, c.point)
	for _, byName := range []*statistics{&s.Present, &s.Best} {
		codeMap(c, byName, func(values *[]float64) { codeList(c, values, c.float) })
	}
}

func (c *codec) point(p *Point) {
	nanoseconds, kept := uint64(p.Elapsed), 0
	if p.Kept {
		kept = 1
	}
	c.ints(&p.Step, &p.Forward, &p.Backward, &kept)
	c.bits(&nanoseconds)
	p.Elapsed, p.Kept = time.Duration(nanoseconds), kept == 1
	for _, v := range []*float64{&p.TrainLoss, &p.ValidationLoss, &p.ValidationMetric, &p.Metric} {
		c.float(v)
	}
}

func (c *codec) bytes(b []byte) {
	if c.from == nil {
		c.data = append(c.data, b...)
	} else if c.err == nil {
		_, c.err = io.ReadFull(c.from, b)
		c.left -= int64(len(b))
	}
}

func (c *codec) bits(v *uint64) {
	binary.LittleEndian.PutUint64(c.word[:], *v)
	c.bytes(c.word[:])
	*v = binary.LittleEndian.Uint64(c.word[:])
}

func (c *codec) ints(values ...*int) {
	for _, v := range values {
		bits := uint64(*v)
		c.bits(&bits)
		*v = int(bits)
	}
}

func (c *codec) float(v *float64) {
	bits := math.Float64bits(*v)
	c.bits(&bits)
	*v = math.Float64frombits(bits)
}

// length codes a count of things that take at least size bytes each.
func (c *codec) length(n, size int) int {
	if c.ints(&n); c.from != nil && c.err == nil && (n < 0 || int64(n) > c.left/int64(size)) {
		c.err = errors.New("it is shorter than it says")
	}
	if c.err != nil {
		return 0
	}
	return n
}

func (c *codec) text(s *string) {
	b := make([]byte, c.length(len(*s), 1))
	copy(b, *s)
	c.bytes(b)
	*s = string(b)
}

func codeList[V any](c *codec, list *[]V, each func(*V)) {
	if n := c.length(len(*list), 8); c.from != nil {
		*list = make([]V, n)
	}
	for i := range *list {
		each(&(*list)[i])
	}
}

// codeMap codes the sorted keys, and then their values.
func codeMap[V any](c *codec, m *map[string]V, each func(*V)) {
	keys := slices.Sorted(maps.Keys(*m))
	codeList(c, &keys, c.text)
	coded := make(map[string]V, len(keys))
	for _, key := range keys {
		value := (*m)[key]
		each(&value)
		coded[key] = value
	}
	*m = coded
}
