// Package saved writes a trained model to a folder, and opens one: weights as safetensors, and a description as JSON.
package saved

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/models"
)

const (
	descriptionFile = "model.json"
	weightsFile     = "model.safetensors"
	format          = "basin.model"
	version         = 3
)

// A Model describes the weights beside it.
type Model struct {
	Format    string `json:"format"`
	Version   int    `json:"version"`
	Problem   string `json:"problem"`
	Precision string `json:"precision"`
	Checksum  string `json:"weights_sha256"`
	// Network and Schema are nil where there is nothing to predict from a file.
	Network *models.Network  `json:"network,omitempty"`
	Schema  *datasets.Schema `json:"schema,omitempty"`

	dir string
}

// Save writes the weights and then the description, of which it needs Problem, Network and Schema.
func (m Model) Save(dir string, weights gorgonia.Nodes) (err error) {
	if err := models.SaveWeights(filepath.Join(dir, weightsFile), weights); err != nil {
		return err
	}
	m.Format, m.Version, m.Precision = format, version, weights[0].Dtype().Name()
	if m.Checksum, err = checksum(dir); err != nil {
		return err
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return replace.File(filepath.Join(dir, descriptionFile), append(text, '\n'))
}

func checksum(dir string) (string, error) {
	file, err := os.Open(filepath.Join(dir, weightsFile))
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// Open reads the description in dir, and checks that it belongs to the weights and can predict.
func Open(dir string) (*Model, error) {
	path := filepath.Join(dir, descriptionFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%s has no %s; "basin train --out" writes it when the run has finished`, dir, descriptionFile)
	} else if err != nil {
		return nil, err
	}
	m := &Model{dir: dir}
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
	sum, err := checksum(dir)
	if err == nil && sum != m.Checksum {
		err = fmt.Errorf("%s is damaged, or is not the file that %s describes", filepath.Join(dir, weightsFile), descriptionFile)
	}
	return m, err
}

// WeightsPath returns the file of an opened model's weights.
func (m *Model) WeightsPath() string { return filepath.Join(m.dir, weightsFile) }
