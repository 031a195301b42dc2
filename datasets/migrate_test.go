package datasets

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// The hashes, and the sums of the sets, are those that the releases gave.
func TestARunKeepsTheReadingThatItBeganWith(t *testing.T) {
	for _, c := range []struct {
		path, hash, sets string
		same             bool // today's reading
	}{
		{"stray-quotes.tsv", "4a33a414e6e541b64c26fae3da57b57ae6c68e36ecaf56f6e9a183a381db1acd", "32f2506f", false},
		{"one-decimal-comma-header.csv", "a7667064b3fa241b3836aa5f9402ed02ec8417af9b404d2c283aef903fca1d27", "a9209382", false},
		{"identifiers.csv", "47a9135affd2079a7dccd769a1a79c90028df84fbff2984c90b399546ca645d8", "4529cea2", false},
		{"duplicates.csv", "143ce7489d9731fedce40acb33ccb251e77999190d203bb5eabacfd7558c2d36", "1fb54db8", false},
		{"na-region.csv", "517e4096c8e24bab3e5e549b0bbd7efd6898fdebf70f6ca5c262e296bdd503a4", "db524163", false},
		{"thousands.csv", "88993d5c50b762c00fd3a357db46980c0a5227ef6b1d659c930dddada05e3ad4", "4aa20ec6", true},
		{"nearly-constant.csv", "94574bfa2541f09f84855f485ae716d8c853a47b6b17606fdb3213bcf665c6f0", "adcf2c04", true},
		{"sentinels.csv", "1bd5225f6ad285f8ad4d74d44f8e8079e85f6b39d5f68aae31959c27983ef3e0", "d63ffd87", true},
		{"comments.svm", "fc0a8b05fa4d181fb592545dd5375f6acccaf74938666fbb73aee309ba3f1228", "436e17ba", true},
		{"repeated-id.csv", "0d8f9eac84dfb9cb0240c4e9aeb899a89793fdec0f94f58113f274eb1e01f03a", "ecfd7e79", false},   // the first release
		{"na-is-a-value.csv", "3161614e36a71524614528fd688709f7ee9a9642d9c497ff579c82f01f297ce6", "8abc387a", false}, // the first release
	} {
		f := File{Path: "testdata/" + c.path}
		for _, hash := range []string{c.hash, ""} {
			table, err := f.ReadAs(hash)
			if err != nil {
				t.Fatal(err)
			}
			p, _ := Split[float64](table, 1)
			sets := fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%.6g %.6g %.6g", p.Train.X, p.Train.Y, p.Test.X)))
			if old := hash != ""; (table.Hash() == c.hash) != old || (sets == c.sets) != (old || c.same) || (table.FormerHash() == c.hash) != (old || c.same) {
				t.Errorf("%s as %q: hash %s, formerly %q, sets %s", c.path, hash, table.Hash(), table.FormerHash(), sets)
			}
		}
	}
}

// Checkpoints and studies hold this hash.
func TestTheHashStays(t *testing.T) {
	if table, err := (File{Path: "../examples/ownmodel/rents.csv"}).Read(); err != nil || !strings.HasPrefix(table.Hash(), "v2-3988464be3bac1d8") {
		t.Errorf("got %v, %v", table.Hash(), err)
	}
}

// The hashes are those that the first release gave. Its checkpoints and studies hold them.
func TestHashesStayAsReleased(t *testing.T) {
	for want, f := range map[string]File{
		"fa5f18a5df": {Path: "../examples/ownmodel/rents.csv"},
		"fb4ccf0f33": {Path: write(t, "t.csv", lines("x;y", 20, cycle("1;0,50", "2;1,50")))},
		"3161614e36": {Path: "testdata/na-is-a-value.csv", Missing: []string{"NA"}},
	} {
		if table, err := f.Read(); err != nil || !strings.HasPrefix(table.FormerHash(), want) {
			t.Errorf("%s: got %v, %v", want, table.FormerHash(), err)
		}
	}
}
