package catalog

import "testing"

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
