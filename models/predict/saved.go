package predict

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/checksum"
	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/models"
)

const (
	descriptionFile = "model.json"
	weightsFile     = "model.safetensors"
	format          = "basin.model"
	version         = 3
)

// A description is the JSON beside a saved model's weights.
type description struct {
	Format    string `json:"format"`
	Version   int    `json:"version"`
	Problem   string `json:"problem"`
	Precision string `json:"precision"`
	Checksum  string `json:"weights_sha256"`
	// Network and Schema are nil where there is nothing to predict from a file.
	Network *models.Network  `json:"network,omitempty"`
	Schema  *datasets.Schema `json:"schema,omitempty"`
}

// Save writes a folder as "basin train --out" does: the weights, and then their description. problem says what they
// were trained on. [Open] needs the network that they belong to and the schema of its table; either may be nil otherwise.
func Save(dir, problem string, network *models.Network, schema *datasets.Schema, weights gorgonia.Nodes) (err error) {
	path := filepath.Join(dir, weightsFile)
	if err := models.SaveWeights(path, weights); err != nil {
		return err
	}
	m := description{Format: format, Version: version, Problem: problem, Precision: weights[0].Dtype().Name(), Network: network, Schema: schema}
	if m.Checksum, err = checksum.File(path); err != nil {
		return err
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return replace.File(filepath.Join(dir, descriptionFile), append(text, '\n'))
}

// readDescription also checks that it belongs to the weights in dir, and can predict.
func readDescription(dir string) (*description, error) {
	path := filepath.Join(dir, descriptionFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%s has no %s; "basin train --out" writes it when the run has finished`, dir, descriptionFile)
	} else if err != nil {
		return nil, err
	}
	m := new(description)
	switch err := json.Unmarshal(text, m); {
	case m.Format == format && !m.migrate(): // a later version's fields may have other types
		return nil, fmt.Errorf("%s has format version %d and this basin reads up to %d; upgrade basin", path, m.Version, version)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	case m.Format != format:
		return nil, fmt.Errorf("%s does not describe a basin model", path)
	case m.Network == nil || m.Schema == nil:
		return nil, fmt.Errorf("the model in %s was trained on %s, which has no columns to predict from; models.LoadWeights reads its weights", dir, m.Problem)
	case m.Network.Classes != len(m.Schema.Target.Categories):
		return nil, fmt.Errorf("%s is damaged: the network has %d classes and the target %d", path, m.Network.Classes, len(m.Schema.Target.Categories))
	}
	sum, err := checksum.File(filepath.Join(dir, weightsFile))
	if err == nil && sum != m.Checksum {
		err = fmt.Errorf("%s is damaged, or is not the file that %s describes", filepath.Join(dir, weightsFile), descriptionFile)
	}
	return m, err
}
