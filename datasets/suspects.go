package datasets

import (
	"math"
	"regexp"
	"slices"
	"strconv"
)

var nines = regexp.MustCompile(`^(-9+|99+)(\.9+)?$`)

// noticeSentinels names numbers such as -999 that lie further from a column's others than those lie from each other
// and from 0, or that are repeated below 0 in a column that is otherwise not.
func (s *sheet) noticeSentinels(schema *Schema) {
	type suspect struct {
		j      int
		ends   [2]float64 // the column's lowest and highest value, or NaN where that is not all nines
		cells  [2]int
		others moments
	}
	var suspects []*suspect
	for _, c := range append(slices.Clip(schema.Features), schema.Target) {
		p, found := s.profiles[c.Position-1], false
		ends := [2]float64{p.low, p.high}
		for end, v := range ends {
			if nines.MatchString(strconv.FormatFloat(v, 'f', -1, 64)) {
				found = true
			} else {
				ends[end] = math.NaN()
			}
		}
		if found && c.Categories == nil && schema.Shape == nil {
			suspects = append(suspects, &suspect{j: c.Position - 1, ends: ends})
		}
	}
	for i, buffer := 0, s.Buffer(); suspects != nil && i < s.Rows; i++ {
		row := s.Row(buffer, i)
		for _, c := range suspects {
			v := s.number(c.j, row[c.j])
			if end := slices.Index(c.ends[:], v); end >= 0 {
				c.cells[end]++
			} else if !math.IsNaN(v) {
				c.others.add(v)
			}
		}
	}
	columns, values := map[float64][]int{}, []float64(nil)
	for _, c := range suspects {
		for end, v := range c.ends {
			o := c.others
			if o.high > o.low && (max(o.low-v, v-o.high) > max(o.high-o.low, math.Abs(o.mean)) || v < 0 && o.low >= 0 && c.cells[end] > 1) {
				if columns[v] = append(columns[v], c.j); len(columns[v]) == 1 {
					values = append(values, v)
				}
			}
		}
	}
	for _, v := range values {
		text := strconv.FormatFloat(v, 'f', -1, 64)
		s.Notice("%s lies far from the other numbers in %s, and is taken as data; if it means no value, list it in File.Missing", text, s.quoteAll(columns[v]))
	}
}

// noticeSecondHeader names the first row if it has no number, and only words that no other row has.
func (s *sheet) noticeSecondHeader(schema *Schema) {
	if !s.Header || !s.Mixed || s.Rows <= fewValues {
		return
	}
	row, words := s.Row(nil, 0), []string(nil)
	for _, c := range append(slices.Clip(schema.Features), schema.Target) {
		j := c.Position - 1
		switch w, spelled := row[j].Word(); {
		case !math.IsNaN(s.Columns[j].Number(row[j])):
			return
		case !spelled || s.missing.has(s.Columns[j].Words[w].Text, true):
		case s.profiles[j].words[w] > 1:
			return
		default:
			words = append(words, s.Columns[j].Words[w].Text)
		}
	}
	if words != nil {
		s.Notice("%s looks like a second header, since no other row has its words, but is taken as data; remove it if it is one: %s", s.Place(0), some(words))
	}
}
