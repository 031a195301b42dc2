package language

import "github.com/basinopt/basin/graph"

// A tree gives the tokens of a batch their places in the KV caches of a stage. Texts that begin alike share places,
// so a system prompt goes through the model once.
type tree struct {
	places  map[branch]int
	filled  []int     // by page, the places that are taken
	pending []arrival // that have places, and have not been through the model
}

// A branch is a token after a certain text.
type branch struct {
	previous       int // its place; −1 before the first token
	token, variant int
	wanted         bool // its result is needed, besides its keys and values
}

// An arrival is a token that is new to the tree.
type arrival struct {
	branch
	place, position int
	below           int // its place in the stage before
}

func (t *tree) reset() {
	t.places, t.filled, t.pending = map[branch]int{}, t.filled[:0], t.pending[:0]
}

// add returns the place of a token, which it notes as pending if it is new.
func (t *tree) add(b branch, position, below int) int {
	place, known := t.places[b]
	if known {
		return place
	}
	if place = b.previous + 1; place%graph.PageSize == 0 || t.filled[place/graph.PageSize] > place%graph.PageSize {
		place, t.filled = len(t.filled)*graph.PageSize, append(t.filled, 0)
	}
	t.filled[place/graph.PageSize]++
	t.places[b], t.pending = place, append(t.pending, arrival{b, place, position, below})
	return place
}

// pagesFor returns how many pages a text may open for so many further tokens, whatever they are.
func pagesFor(tokens int) int { return (tokens + graph.PageSize - 1) / graph.PageSize }
