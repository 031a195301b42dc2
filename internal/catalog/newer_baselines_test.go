package catalog

import "testing"

func TestEverySettingOfMuonHasAnEffect(t *testing.T) {
	ends := map[float64]string{}
	for _, solver := range []string{
		"adamw", "muon", "muon:beta=0.5", "muon:weight-decay=0", "muon:weight-decay=0.1", "muon:hidden-only=true", "muon:relative-clip=0.1",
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
