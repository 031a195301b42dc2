package language

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/internal/random"
)

// branching returns texts of which many begin alike, and some begin others.
func branching(m *Model, count int) (texts [][]int) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		var text []int
		if i%4 != 0 {
			earlier := texts[r.IntN(i)]
			text = slices.Clone(earlier[:1+r.IntN(len(earlier))])
		}
		for length := 1 + r.IntN(m.context-8); len(text) < length; {
			text = append(text, r.IntN(m.vocabulary))
		}
		texts = append(texts, text)
	}
	return texts
}

// probes returns variants around the model's weights.
func probes(m *Model, count int) (variants [][]float32) {
	for i := range count {
		var w []float32
		for _, name := range m.trained {
			w = append(w, m.elements(name)...)
		}
		random.Perturb(w, w, 0.1, uint64(i), 0)
		variants = append(variants, w)
	}
	return variants
}

func install(m *Model, w []float32) {
	for _, name := range m.trained {
		w = w[copy(m.elements(name), w):]
	}
}

func tunings() []Tuning {
	return []Tuning{{}, {Blocks: 1, Rank: 3, Projections: []string{"key", "up"}}, {Blocks: 1, Int8: true}, {AllWeights: true}}
}

func TestCachedPassesGiveTheLogProbabilitiesOfAPlainOne(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		for _, tuning := range tunings() {
			m := load(t, e.folder, tuning)
			prompts, variants := branching(m, 6), probes(m, 2)
			answers := slices.Repeat([][]int{{9, 8, 7}, {4}}, 3)
			got, err := m.NewGenerator(1).LogProbabilities(t.Context(), variants, prompts, answers)
			check(t, err)
			install(m, variants[1])
			for i := 0; i < len(prompts); i += 3 {
				want := -plainLoss(t, m, Example{Prompt: prompts[i], Answers: answers[i : i+1]}) * float64(len(answers[i]))
				if math.Abs(got[1][i]-want) > 2e-3 {
					t.Errorf("%+v, prompt %d: got %v, want %v", tuning, i, got[1][i], want)
				}
			}
		}
	})
}

func TestNoResultDependsOnItsBatch(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		for _, tuning := range tunings()[1:3] {
			m := load(t, e.folder, tuning)
			prompts, variants, g := branching(m, 9), probes(m, 3), m.NewGenerator(2)
			answers, d := slices.Repeat([][]int{{9, 8, 7}}, len(prompts)), Decoding{Limit: 18, Sampling: Sampling{Temperature: 0.7}, Seed: 3}
			scores, err := g.LogProbabilities(t.Context(), variants, prompts, answers)
			check(t, err)
			together, err := g.GenerateEach(t.Context(), variants, prompts, d)
			check(t, err)

			install(m, variants[2])
			g.Batch = 1
			ownScores, err := g.LogProbabilities(t.Context(), nil, prompts, answers)
			check(t, err)
			alone, err := g.Generate(t.Context(), prompts, d)
			check(t, err)
			if !slices.Equal(scores[2], ownScores[0]) || !reflect.DeepEqual(together[2], alone) {
				t.Errorf("%+v: in a batch %v, and alone %v", tuning, scores[2], ownScores[0])
			}
			if d.Seed++; reflect.DeepEqual(together[0], together[2]) {
				t.Error("the variants give the same answers")
			} else if other, _ := g.Generate(t.Context(), prompts, d); reflect.DeepEqual(other, alone) {
				t.Error("the seed changes nothing")
			}
		}
	})
}

func TestSharedTokensAreRunOnce(t *testing.T) {
	m := load(t, "testdata/llama", Tuning{Blocks: 1})
	g, system := m.NewGenerator(1), slices.Repeat([]int{5}, 30)
	_, err := g.GenerateEach(t.Context(), probes(m, 4), [][]int{append(system[:30:30], 6, 7), append(system[:30:30], 8)}, Decoding{Limit: 1})
	check(t, err)
	if below, above := len(g.stages[0].places), len(g.stages[1].places); below != 33 || above != 4*33 {
		t.Errorf("%d tokens went through the frozen block, and %d through the adapted one", below, above)
	}
}

func TestAnAnswerSaysWhetherItWasCutOff(t *testing.T) {
	m := load(t, "testdata/llama", Tuning{})
	g, prompts := m.NewGenerator(1), [][]int{{7}, {8}}
	m.stops = func() []int { return nil }
	whole, err := g.Generate(t.Context(), prompts, Decoding{Limit: 4, Stop: func(prompt int, answer []int) bool { return prompt == 1 && len(answer) == 2 }})
	if err != nil || len(whole[0].Tokens) != 4 || len(whole[1].Tokens) != 2 || !whole[0].CutOff || !whole[1].CutOff {
		t.Fatalf("got %v, %v", whole, err)
	}
	m.stops = func() []int { return whole[0].Tokens[3:] }
	ended, err := g.Generate(t.Context(), prompts, Decoding{Limit: 4})
	if err != nil || ended[0].CutOff || len(ended[0].Tokens) != slices.Index(whole[0].Tokens, m.Stops()[0]) {
		t.Errorf("got %v, %v", ended, err)
	}
}

func TestSamplingDrawsWithTheRightProbabilities(t *testing.T) {
	shares := []float64{0.1, 0.4, 0.2, 0.05, 0.25}
	for _, c := range []struct {
		Sampling
		odds []float64
	}{
		{Sampling{}, []float64{0, 1, 0, 0, 0}},
		{Sampling{RepetitionPenalty: 2}, []float64{0, 0, 0, 0, 1}},
		{Sampling{Temperature: 1}, shares},
		{Sampling{Temperature: 1e-40}, []float64{0, 1, 0, 0, 0}},
		{Sampling{Temperature: 0.5, TopK: 50}, []float64{1, 16, 4, 0.25, 6.25}},
		{Sampling{Temperature: 1, TopK: 2}, []float64{0, 4, 0, 0, 2.5}},
		{Sampling{Temperature: 1, TopP: 0.7}, []float64{0, 4, 2, 0, 2.5}},
		{Sampling{Temperature: 1, TopK: 3, TopP: 0.7}, []float64{0, 4, 0, 0, 2.5}},
		{Sampling{Temperature: 1, MinP: 0.2}, []float64{1, 4, 2, 0, 2.5}},
		{Sampling{Temperature: 1, RepetitionPenalty: 2}, []float64{1, 1.6, 2, 0.5, 2.5}},
	} {
		const draws = 1 << 10
		chooser, got, logits := chooser{Sampling: c.Sampling}, make([]float64, len(shares)), make([]float32, len(shares))
		for i := range uint64(draws) {
			for j, share := range shares {
				logits[j] = float32(math.Log(share))
			}
			got[chooser.choose(logits, []int{1, 1}, i<<54)] += floats.Sum(c.odds) / draws
		}
		if !floats.EqualApprox(got, c.odds, 2*floats.Sum(c.odds)/draws) {
			t.Errorf("%+v: drew with odds %.3f, want %v", c.Sampling, got, c.odds)
		}
	}
}
