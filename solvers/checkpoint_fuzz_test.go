package solvers_test

import (
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
)

// FuzzUnmarshal goes behind the checksum. A state that is accepted may fail its next step, but not panic.
func FuzzUnmarshal(f *testing.F) {
	for i, w := range rows {
		paths, _ := filepath.Glob(pausePath("testdata/checkpoints/*", w))
		for _, path := range paths {
			var pauses []pause
			if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &pauses) != nil {
				f.Fatal("cannot read", path)
			}
			f.Add(uint8(i), pauses[0].Solver)
		}
	}
	f.Fuzz(func(t *testing.T, i uint8, data []byte) {
		if int(i) >= len(rows) || len(data) < crc32.Size {
			return
		}
		r := regression[float32](t, onMachine)
		if s := rows[i].make(r.cost, 12, nil); s.UnmarshalBinary(resealed(data)) == nil {
			_ = r.step(s)
		}
	})
}
