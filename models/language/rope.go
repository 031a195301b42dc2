package language

import (
	"fmt"
	"math"

	"github.com/basinopt/basin/models/layers"
)

// ropeSettings describe a rotary position embedding.
type ropeSettings struct {
	Type       string  `json:"rope_type"`
	OldType    string  `json:"type"`
	Theta      float64 `json:"rope_theta"`
	Share      float64 `json:"partial_rotary_factor"`
	Factor     float64 `json:"factor"`
	Low        float64 `json:"low_freq_factor"`
	High       float64 `json:"high_freq_factor"`
	OldContext float64 `json:"original_max_position_embeddings"`
}

// frequencies returns the angle that each pair of a head's features turns by from one position to the next.
func (r *ropeSettings) frequencies(headWidth int) ([]float32, error) {
	if r.Theta <= 0 || r.Type != "default" && r.Factor <= 0 || r.Type == "llama3" && (r.High <= r.Low || r.OldContext <= 0) {
		return nil, fmt.Errorf("the settings of rope_type %q are missing or out of range", r.Type)
	}
	all := make([]float32, headWidth/2)
	for i := range all {
		f := math.Pow(r.Theta, -2*float64(i)/float64(headWidth))
		switch r.Type {
		case "linear":
			f /= r.Factor
		case "llama3": // slows the waves that are long beside the old context, and blends those between
			kept := min(1, max(0, (r.OldContext*f/(2*math.Pi)-r.Low)/(r.High-r.Low)))
			f *= kept + (1-kept)/r.Factor
		}
		all[i] = float32(f)
	}
	return all, nil
}

// rope is byRow, with rotary positions if there are angles.
func (n *network) rope(x, angles node) node {
	if angles == nil {
		return n.byRow(x)
	}
	return n.Binary(layers.Rotary, n.byRow(x), n.byRow(angles))
}
