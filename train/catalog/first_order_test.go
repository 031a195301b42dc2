package catalog

import (
	"slices"
	"testing"

	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/solvers"
)

func TestEverySettingOfMuonAndSOAPHasAnEffect(t *testing.T) {
	ends := map[float64]string{}
	for _, solver := range []string{
		"adamw", "muon", "muon:beta=0.5", "muon:weight-decay=0", "muon:weight-decay=0.1", "muon:hidden-only=true", "muon:relative-clip=0.1",
		"soap", "soap:beta1=0.5", "soap:beta2=0.5", "soap:weight-decay=0", "soap:refresh=2", "soap:longest-axis=20", "soap:hidden-only=true", "soap:relative-clip=0.1",
	} {
		p, s := parsed(t, "deep-mlp", solver)
		r, err := trial(t, p, s, 1, 5)
		if err != nil {
			t.Fatal(solver, err)
		}
		if other, same := ends[r.Last.ValidationLoss]; same {
			t.Errorf("%s ran just as %s did", solver, other)
		}
		ends[r.Last.ValidationLoss] = solver
	}
}

func TestHiddenOnlySparesTheTablesAndTheOuterLayers(t *testing.T) {
	pretrained := func(name string, tuning language.Tuning) (*models.Model, error) {
		p, err := language.Open(t.Context(), "../../models/language/testdata/"+name, tuning, nil)
		if err != nil {
			return nil, err
		}
		m, err := p.NewModel(1)
		if err != nil {
			return nil, err
		}
		return m.NextTokens(1, 2)
	}
	spares := func(want ...string) func(*models.Model, error) {
		return func(model *models.Model, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
			_, s := parsed(t, smallProblem, "muon:hidden-only=true")
			made, err := s.New(Run{Model: model, Steps: 1})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, w := range made.(*solvers.Muon).Exclude {
				got = append(got, w.Name())
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("AdamW's step goes to %q, want %q", got, want)
			}
		}
	}
	spares("transformer.wpe.weight", "transformer.wte.weight")(pretrained("gpt2", language.Tuning{AllWeights: true}))
	spares("lm_head.weight", "model.embed_tokens.weight")(pretrained("llama3", language.Tuning{AllWeights: true}))
	spares()(pretrained("gpt2", language.Tuning{}))
	spares("output.weight", "positions.weight", "tokens.weight")(models.NewTransformer[float32](models.Transformer{Vocabulary: 5, Length: 3, Width: 4, Heads: 1, Blocks: 1}, 2, 1))
	spares("items.weight", "output.weight", "users.weight")(models.NewClickModel[float32](models.Recommender{Users: 3, Items: 3, Width: 2}, 4, 2, 1))
	spares("output.weight", "tokens.weight")(models.NewRecurrent[float32](models.Recurrent{Vocabulary: 5, Length: 3, Width: 4}, 2, 1))
}
