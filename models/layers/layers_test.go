package layers_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/layers"
)

const epsilon = 0.01

// shapes has an axis of one in each place, which is where Gorgonia's ops most often go astray.
var shapes = [][]int{{5}, {3, 4}, {1, 4}, {3, 1}, {1, 1}, {2, 3, 4}, {1, 3, 4}, {2, 1, 4}, {1, 1, 4}, {2, 2, 3, 2}}

func last(shape []int) int { return shape[len(shape)-1] }

func TestLayersOnTheLastAxis(t *testing.T) {
	for _, shape := range shapes {
		n := last(shape)
		check(t,
			trial{fmt.Sprint("Linear", shape),
				func(s *sketch) (*gorgonia.Node, error) {
					return layers.Linear(s.weight(shape...), s.weight(n, 3), s.weight(3))
				},
				func(in [][]float64) []float64 { return linear(in[0], in[1], in[2]) }},
			trial{fmt.Sprint("LayerNorm", shape),
				func(s *sketch) (*gorgonia.Node, error) {
					return layers.LayerNorm(s.weight(shape...), s.weight(n), s.weight(1, n), epsilon)
				},
				func(in [][]float64) []float64 { return layerNorm(in[0], in[1], in[2]) }},
			trial{fmt.Sprint("RMSNorm", shape),
				func(s *sketch) (*gorgonia.Node, error) {
					return layers.RMSNorm(s.weight(shape...), s.weight(n), epsilon)
				},
				func(in [][]float64) []float64 { return rmsNorm(in[0], in[1]) }},
			trial{fmt.Sprint("GELU", shape),
				func(s *sketch) (*gorgonia.Node, error) { return layers.GELU(s.scaled(3, shape...)) },
				func(in [][]float64) []float64 { return gelu(in[0]) }},
			trial{fmt.Sprint("SiLU", shape),
				func(s *sketch) (*gorgonia.Node, error) { return layers.SiLU(s.scaled(3, shape...)) },
				func(in [][]float64) []float64 {
					return each(in[0], func(_ int, x float64) float64 { return x / (1 + math.Exp(-x)) })
				}},
			trial{fmt.Sprint("SoftMax", shape),
				func(s *sketch) (*gorgonia.Node, error) { return layers.SoftMax(s.weight(shape...)) },
				func(in [][]float64) []float64 { return byRow(in[0], n, softMax) }},
			trial{fmt.Sprint("LogSoftMax", shape),
				func(s *sketch) (*gorgonia.Node, error) { return layers.LogSoftMax(s.weight(shape...)) },
				func(in [][]float64) []float64 { return byRow(in[0], n, logSoftMax) }},
		)
	}
}

func TestSoftMaxOfRowsFarApart(t *testing.T) {
	logits := func(s *sketch) *gorgonia.Node { return s.given([]float64{810, 0, 0, 1, 900, 1, -800, -800}, 4, 2) }
	check(t,
		trial{"SoftMax",
			func(s *sketch) (*gorgonia.Node, error) { return layers.SoftMax(logits(s)) },
			func(in [][]float64) []float64 { return byRow(in[0], 2, softMax) }},
		trial{"LogSoftMax",
			func(s *sketch) (*gorgonia.Node, error) { return layers.LogSoftMax(logits(s)) },
			func(in [][]float64) []float64 { return byRow(in[0], 2, logSoftMax) }},
	)
}

func TestLogLeavesSoftMaxAlone(t *testing.T) {
	check(t, trial{"both",
		func(s *sketch) (*gorgonia.Node, error) {
			p := gorgonia.Must(layers.SoftMax(s.weight(3, 4)))
			return gorgonia.Add(p, gorgonia.Must(gorgonia.Log(p)))
		},
		func(in [][]float64) []float64 { return plus(byRow(in[0], 4, softMax), byRow(in[0], 4, logSoftMax)) }})
}

func TestLogSumExp(t *testing.T) {
	for _, shape := range shapes {
		for axis, n := range shape {
			inner := tensor.Shape(shape).TotalSize() / tensor.Shape(shape[:axis+1]).TotalSize()
			check(t, trial{fmt.Sprint(shape, axis),
				func(s *sketch) (*gorgonia.Node, error) { return layers.LogSumExp(s.scaled(3, shape...), axis) },
				func(in [][]float64) []float64 {
					return byRow(in[0], n*inner, func(block []float64) []float64 {
						return each(block[:inner], func(i int, _ float64) float64 {
							return logSumExp(each(block[:n], func(j int, _ float64) float64 { return block[j*inner+i] }))
						})
					})
				}})
		}
	}
}

func TestEmbedding(t *testing.T) {
	for _, ids := range [][]int{{7}, {1}, {2, 5}, {1, 3}, {3, 1}, {1, 1}} {
		for _, n := range []int{3, 1} {
			check(t, trial{fmt.Sprint(ids, n),
				func(s *sketch) (*gorgonia.Node, error) {
					return layers.Embedding(s.weight(4, n), s.whole(tensor.Int, 4, ids...))
				},
				func(in [][]float64) []float64 {
					return byRow(in[1], 1, func(id []float64) []float64 { return in[0][int(id[0])*n:][:n] })
				}})
		}
	}
}

func TestCrossEntropy(t *testing.T) {
	const classes = 5
	for _, shape := range [][]int{{6}, {1}, {8, 2}, {1, 4}, {4, 1}, {1, 1}, {2, 2, 3}} {
		for _, masked := range []bool{false, true} {
			check(t, trial{fmt.Sprint(shape, masked),
				func(s *sketch) (*gorgonia.Node, error) {
					logits, labels := s.weight(append(slices.Clone(shape), classes)...), s.whole(tensor.Int, classes, shape...)
					if !masked {
						return layers.CrossEntropy(logits, labels, nil)
					}
					return layers.CrossEntropy(logits, labels, s.whole(s.dtype, 2, shape...))
				},
				func(in [][]float64) []float64 {
					sums, counts := make([]float64, shape[0]), make([]float64, shape[0])
					for i, label := range in[1] {
						if sample := i * shape[0] / len(in[1]); !masked || in[2][i] == 1 {
							sums[sample] -= logSoftMax(in[0][i*classes:][:classes])[int(label)]
							counts[sample]++
						}
					}
					return each(sums, func(i int, sum float64) float64 { return sum / max(counts[i], 1) })
				}})
		}
	}
}

func TestCausalAttention(t *testing.T) {
	for _, c := range []struct{ batch, length, heads, groups, d int }{
		{2, 5, 3, 3, 4}, {2, 3, 4, 2, 3}, {2, 3, 2, 1, 3}, {1, 4, 1, 1, 3}, {2, 1, 2, 2, 3}, {1, 1, 1, 1, 3}, {2, 3, 2, 2, 1},
	} {
		check(t, trial{fmt.Sprint(c),
			func(s *sketch) (*gorgonia.Node, error) {
				part := func(heads int) *gorgonia.Node { return s.weight(c.batch, c.length, heads*c.d) }
				return layers.CausalAttention(part(c.heads), part(c.groups), part(c.groups), c.heads)
			},
			func(in [][]float64) []float64 { return attention(in[0], in[1], in[2], c.length, c.heads, c.d) }})
	}
}

func TestAttention(t *testing.T) {
	for _, c := range []struct{ batch, queries, keys, heads, groups, d int }{
		{2, 3, 5, 3, 3, 4}, {2, 1, 3, 4, 2, 3}, {1, 2, 2, 1, 1, 3}, {1, 1, 1, 2, 1, 2}, {3, 4, 2, 2, 1, 2},
	} {
		check(t, trial{fmt.Sprint(c),
			func(s *sketch) (*gorgonia.Node, error) {
				part := func(length, heads int) *gorgonia.Node { return s.weight(c.batch, length, heads*c.d) }
				query, key, value := part(c.queries, c.heads), part(c.keys, c.groups), part(c.keys, c.groups)
				return layers.Attention(query, key, value, s.weight(c.batch, c.queries, c.keys), c.heads)
			},
			func(in [][]float64) []float64 {
				return each(in[0], func(i int, _ float64) float64 {
					row, group := i/(c.heads*c.d), i/c.d%c.heads/(c.heads/c.groups)
					at := func(key int) int { return ((row/c.queries*c.keys+key)*c.groups + group) * c.d }
					shares := softMax(each(in[3][row*c.keys:][:c.keys], func(key int, bias float64) float64 {
						return dot(in[0][i-i%c.d:][:c.d], in[1][at(key):])/math.Sqrt(float64(c.d)) + bias
					}))
					return dot(shares, each(shares, func(key int, _ float64) float64 { return in[2][at(key)+i%c.d] }))
				})
			}})
	}
}

func TestRotary(t *testing.T) {
	for _, c := range []struct{ batch, length, heads, half int }{{2, 3, 2, 2}, {1, 1, 3, 2}, {2, 1, 1, 3}, {1, 2, 2, 1}} {
		check(t, trial{fmt.Sprint(c),
			func(s *sketch) (*gorgonia.Node, error) {
				return layers.Rotary(s.weight(c.batch, c.length, c.heads*2*c.half), s.weight(c.batch, c.length, c.half))
			},
			func(in [][]float64) []float64 {
				return each(in[0], func(i int, x float64) float64 {
					sin, cos := math.Sincos(in[1][i/(c.heads*2*c.half)*c.half+i%c.half])
					if i/c.half%2 == 0 {
						return x*cos - in[0][i+c.half]*sin
					}
					return x*cos + in[0][i-c.half]*sin
				})
			}})
	}
}

func TestLSTMStep(t *testing.T) {
	// At 128 units, ranges of columns for the gates would merge.
	for _, c := range []struct{ batch, units int }{{2, 3}, {1, 3}, {2, 1}, {2, 128}} {
		check(t, trial{fmt.Sprint(c),
			func(s *sketch) (*gorgonia.Node, error) {
				cell := layers.LSTM{Input: s.weight(2, 4*c.units), Recurrent: s.scaled(0.2, c.units, 4*c.units), Bias: s.weight(4 * c.units)}
				x := s.weight(c.batch, 2)
				state, err := cell.Step(x, layers.State{})
				if err == nil {
					state, err = cell.Step(x, state)
				}
				return state.Hidden, err
			},
			func(in [][]float64) []float64 {
				return byRow(in[3], 2, func(x []float64) []float64 { return lstm(slices.Repeat(x, 2), in[0], in[1], in[2], 2)[c.units:] })
			}})
	}
}

func TestAveragePool1D(t *testing.T) {
	for _, shape := range [][]int{{7}, {2, 3, 8}, {2, 3, 1, 6}} {
		for _, c := range []struct{ kernel, pad, stride int }{{2, 0, 2}, {3, 1, 2}, {3, 0, 1}, {1, 0, 1}, {6, 0, 3}} {
			check(t, trial{fmt.Sprint(shape, c),
				func(s *sketch) (*gorgonia.Node, error) {
					return layers.AveragePool1D(s.weight(shape...), c.kernel, c.pad, c.stride)
				},
				func(in [][]float64) []float64 {
					return byRow(in[0], last(shape), func(row []float64) (means []float64) {
						row = slices.Concat(make([]float64, c.pad), row, make([]float64, c.pad))
						for i := 0; i+c.kernel <= len(row); i += c.stride {
							means = append(means, dot(slices.Repeat([]float64{1 / float64(c.kernel)}, c.kernel), row[i:]))
						}
						return means
					})
				}})
		}
	}
}

// A block reads its values more than once, which is when the tape overwrites what is still needed.
func TestResidualBlock(t *testing.T) {
	check(t, trial{"block",
		func(s *sketch) (*gorgonia.Node, error) {
			must := gorgonia.Must
			x, scale, shift, w := s.weight(2, 3, 4), s.weight(4), s.weight(4), s.scaled(0.5, 4, 4)
			for range 2 {
				h := must(layers.LayerNorm(x, scale, shift, epsilon))
				x = must(gorgonia.Add(x, must(layers.CausalAttention(must(layers.Linear(h, w, shift)), h, h, 2))))
				h = must(layers.Linear(must(layers.RMSNorm(x, scale, epsilon)), w, shift))
				x = must(gorgonia.Add(must(layers.GELU(h)), must(gorgonia.Add(must(layers.SoftMax(h)), x))))
			}
			return x, nil
		},
		func(in [][]float64) []float64 {
			x, scale, shift, w := in[0], in[1], in[2], in[3]
			for range 2 {
				h := layerNorm(x, scale, shift)
				x = plus(x, attention(linear(h, w, shift), h, h, 3, 2, 2))
				h = linear(rmsNorm(x, scale), w, shift)
				x = plus(gelu(h), plus(byRow(h, 4, softMax), x))
			}
			return x
		}})
}

func TestLSTMRun(t *testing.T) {
	for _, c := range []struct{ batch, length, units int }{{2, 4, 3}, {2, 11, 3}, {1, 6, 2}, {2, 1, 3}, {1, 1, 3}, {2, 6, 1}} {
		batch, length, units := c.batch, c.length, c.units
		check(t, trial{fmt.Sprint(c),
			func(s *sketch) (*gorgonia.Node, error) {
				cell := layers.LSTM{Input: s.weight(2, 4*units), Recurrent: s.scaled(0.2, units, 4*units), Bias: s.weight(4 * units)}
				all, _, err := cell.Run(s.weight(batch, length, 2), layers.State{})
				return all, err
			},
			func(in [][]float64) []float64 { return lstm(in[3], in[0], in[1], in[2], length) }})
	}
}

// Steps 0 and 256 would merge if they were slices of one node.
func TestLongSequenceIsCutAndJoinedOnTheTape(t *testing.T) {
	trial{
		build: func(s *sketch) (*gorgonia.Node, error) { return layers.Restack(s.weight(2, 258, 2)) },
		twin:  func(in [][]float64) []float64 { return in[0] },
	}.run(t, newSketch(tensor.Float64), tape, 1e-6)
}

func TestMistakesAreErrors(t *testing.T) {
	s := newSketch(tensor.Float32)
	x, narrow, row, ids := s.weight(2, 3, 4), s.weight(2, 3, 1), s.weight(5), s.whole(tensor.Int, 4, 2, 3)
	cell := layers.LSTM{Input: s.weight(4, 8), Recurrent: s.weight(2, 8)}
	failure := func(_ *gorgonia.Node, err error) error { return err }
	_, stepErr := cell.Step(s.weight(2, 4), layers.State{Hidden: s.weight(2, 2)})
	_, _, runErr := cell.Run(s.weight(2, 3, 5), layers.State{})
	for want, err := range map[string]error{
		"GELU: a node is nil":           failure(layers.GELU(nil)),
		"not float32 or float64":        failure(layers.SoftMax(ids)),
		"has shape (5), want (4)":       failure(layers.LayerNorm(x, nil, row, epsilon)),
		"epsilon is 0":                  failure(layers.RMSNorm(x, nil, 0)),
		"is not in the layer's graph":   failure(layers.RMSNorm(x, newSketch(tensor.Float32).weight(4), epsilon)),
		"has shape (3, 2), want (4, 2)": failure(layers.Linear(x, s.weight(3, 2), nil)),
		"is of type float32, want int":  failure(layers.Embedding(s.weight(4, 2), row)),
		"want (entries, width)":         failure(layers.Embedding(row, ids)),
		"has shape (2, 3), want (2)":    failure(layers.CrossEntropy(s.weight(2, 3), ids, nil)),
		"is of type int, want float32":  failure(layers.CrossEntropy(x, ids, ids)),
		"has no axis 3":                 failure(layers.LogSumExp(x, 3)),
		"do not divide into 3 heads":    failure(layers.CausalAttention(x, x, x, 3)),
		"a key of 1 features":           failure(layers.CausalAttention(x, narrow, narrow, 2)),
		"a window of 5":                 failure(layers.AveragePool1D(x, 5, 0, 1)),
		"LSTM: a node is nil":           stepErr,
		"has shape (4, 8), want (5, 8)": runErr,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestLabelThatIsNoClassIsAnError(t *testing.T) {
	for _, label := range []float64{-100, -1, 3} {
		s := newSketch(tensor.Float32)
		gorgonia.Must(layers.CrossEntropy(s.weight(2, 3), s.node(tensor.Int, []float64{0, label}, 2), nil))
		vm, err := basin(s)
		if err != nil {
			t.Fatal(err)
		}
		if err := vm.RunAll(); err == nil {
			t.Errorf("the label %v of 3 classes was taken", label)
		} else {
			t.Log(err)
		}
	}
}
