package catalog

import "testing"

// FuzzSettings checks that whatever is accepted has one spelling, which reads back as itself.
func FuzzSettings(f *testing.F) {
	for _, text := range []string{"sgd:rate=1e-2, Decay=cosine", "zovh:queries=3,", "mlp:widths=128x64,batch-norm=1", "digits:label-noise=-0", "powerhp:radius=0x1p-3"} {
		f.Add(text)
	}
	entries := append(append(Solvers(), Problems()...), Models()...)
	f.Fuzz(func(t *testing.T, text string) {
		e, given, err := lookup("entry", entries, text)
		if err != nil {
			return
		}
		spelled := given.format(e.Name)
		if _, again, err := lookup("entry", entries, spelled); err != nil || again.format(e.Name) != spelled {
			t.Fatalf("%q is spelled %q, which reads as %v, %v", text, spelled, again, err)
		}
	})
}
