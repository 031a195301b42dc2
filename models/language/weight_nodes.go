package language

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/models"
)

// Weights returns the trained weights as the nodes of a new graph, for a loss that a [Generator] computes.
func (m *Model) Weights() (gorgonia.Nodes, error) {
	model, err := m.build(1, 1, func(*network) *models.Model { return new(models.Model) })
	if err != nil {
		return nil, err
	}
	return model.Weights, nil
}
