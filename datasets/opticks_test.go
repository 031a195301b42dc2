package datasets_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/basinopt/basin/datasets"
)

// Published losses, and checkpoints of the problem "characters", rest on this exact text.
func TestOpticksIsWhole(t *testing.T) {
	const want = "ed4f9aaa71427a69d7ec204f61ec1e099229bd206bc99c1c6659fb4e49e0dc30"
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(datasets.Opticks()))); got != want {
		t.Errorf("the text has SHA-256 %s", got)
	}
}
