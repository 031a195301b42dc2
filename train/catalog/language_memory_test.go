package catalog

import (
	"errors"
	"strings"
	"testing"

	"github.com/basinopt/basin/models/language"
)

func TestZoVHIsNamedWhereOnlyItWouldFit(t *testing.T) {
	for solver, named := range map[string]bool{"adamw": true, "powerhp": true, "hizoo": false} {
		_, s := parsed(t, smallProblem, solver)
		for _, roomForInference := range []bool{false, true} {
			err := s.checkMemory(language.Load{Batch: 1, Length: 9}, func(l language.Load) error {
				if l.Gradients || l.Copies > 1 || !roomForInference {
					return errors.New("too large")
				}
				return nil
			})
			if err == nil || strings.Contains(err.Error(), "--solver zovh") != (named && roomForInference) {
				t.Errorf("%s, with room for inference %t: %v", solver, roomForInference, err)
			}
		}
	}
}
