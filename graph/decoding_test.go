package graph_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
)

// Heads of 5 features are narrower than a vector, and those of 70 take several panels.
func TestCachedAttentionFollowsATreeOfTokens(t *testing.T) {
	checkCachedAttention(t, 50, 6)
}

func checkCachedAttention(t *testing.T, tokens int, passes uint64, opts ...graph.Option) {
	const heads, group = 2, 3
	for _, width := range []int{5, 70} {
		g, cache := gorgonia.NewGraph(), graph.NewKVCache(heads, width)
		input := func(name string, columns int) (*gorgonia.Node, []float32) {
			data := make([]float32, tokens*columns)
			return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(tokens, columns), tensor.WithBacking(data)), gorgonia.WithName(name)), data
		}
		keys, k := input("keys", heads*width)
		values, v := input("values", heads*width)
		queries, q := input("queries", heads*group*width)
		links, l := input("links", 2)
		result := gorgonia.Must(cache.Attend(queries, gorgonia.Must(cache.Write(keys, values, links))))
		machine, err := graph.NewMachine(g, append(opts, graph.Threads(2))...)
		if err != nil {
			t.Fatal(err)
		}
		cache.Reserve(64)

		type token struct {
			key, value []float32
			previous   int
		}
		written, r, place := map[int]token{}, rand.New(rand.NewPCG(1, 1)), -1
		for pass := range passes {
			for i, data := range [][]float32{k, v, q} {
				random.Normal(data, pass*3+uint64(i), 0)
			}
			for i := range tokens - 1 {
				previous := place
				if place++; place > 3 && place%graph.PageSize > 3 && r.IntN(20) == 0 {
					previous, place = previous-r.IntN(3), (place/graph.PageSize+1)*graph.PageSize
				}
				l[2*i], l[2*i+1] = float32(place), float32(previous)
				own := func(x []float32) []float32 { return append([]float32{}, x[i*heads*width:][:heads*width]...) }
				written[place] = token{own(k), own(v), previous}
			}
			l[2*tokens-2] = -1
			if err := machine.RunAll(); err != nil {
				t.Fatal(err)
			}
			got := result.Value().Data().([]float32)
			for row := 0; row < tokens*heads*group; row += 7 {
				want, total, at := make([]float64, width), 0.0, row%(heads*group)/group*width
				for p := int(l[row/(heads*group)*2]); p >= 0; p = written[p].previous {
					var score float64
					for i := range width {
						score += float64(q[row*width+i] * written[p].key[at+i])
					}
					share := math.Exp(score / math.Sqrt(float64(width)))
					for i := range want {
						want[i] += share * float64(written[p].value[at+i])
					}
					total += share
				}
				for i, sum := range want {
					if x := sum / max(total, 1e-300); !(math.Abs(float64(got[row*width+i])-x) < 1e-4) {
						t.Fatalf("width %d, pass %d, row %d: got %v, want %v", width, pass, row, got[row*width+i], x)
					}
				}
			}
		}
		for _, wrong := range [][]float32{{64 * graph.PageSize, -1}, {16, 16}, {17, 3}, {float32(math.NaN()), -1}} {
			copy(l, wrong)
			if err := machine.RunAll(); err == nil || !strings.Contains(err.Error(), "cannot follow") {
				t.Errorf("the links %v give %v", wrong, err)
			}
		}
		if _, err := cache.Write(queries, values, links); err == nil {
			t.Error("keys of the wrong width were taken")
		}
	}
}
