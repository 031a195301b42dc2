package finetune

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/basinopt/basin/internal/checksum"
	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/models/language"
)

const (
	summaryFile = "finetune.json"
	format      = "basin.finetune"
	version     = 2
)

// A summary is what predicting needs besides the weights.
type summary struct {
	Format  string `json:"format"`
	Version int    `json:"version"`

	Model         string          `json:"model"`
	ModelChecksum string          `json:"model_sha256"`
	Tuning        language.Tuning `json:"tuning"`
	Weights       string          `json:"weights"`
	Checksum      string          `json:"weights_sha256"`

	layout
	rewarded
	MaxLength     int  `json:"max_length"`
	LongestAnswer int  `json:"longest_answer,omitempty"`
	Spaced        bool `json:"spaced,omitempty"` // some answers began with a space that was not their own
	FirstTokens   bool `json:"tokens_of_version_1,omitempty"`
}

// Save writes the present weights to a folder, as language.Model's Save does, and then finetune.json for [Load].
func (t *Task) Save(dir string) (err error) {
	s := t.summary
	s.Format, s.Version = format, version
	if s.Weights, err = t.model.Save(dir); err != nil {
		return err
	}
	if s.Checksum, err = checksum.File(filepath.Join(dir, s.Weights)); err != nil {
		return err
	}
	return replace.Stream(filepath.Join(dir, summaryFile), func(w io.Writer) error {
		out := json.NewEncoder(w)
		out.SetIndent("", "  ")
		out.SetEscapeHTML(false)
		return out.Encode(s)
	})
}

// IsSaved reports whether [Task.Save] has written to dir.
func IsSaved(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, summaryFile))
	return err == nil
}

// readSummary reads what [Task.Save] wrote, and checks the weights against it.
func readSummary(dir string) (s summary, err error) {
	path := filepath.Join(dir, summaryFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	err = json.Unmarshal(text, &s)
	switch s.migrate(); {
	case s.Format == format && s.Version > version: // whose fields may have other types
		return s, fmt.Errorf("%s has format version %d and this basin reads up to %d; upgrade basin", path, s.Version, version)
	case err != nil:
		return s, fmt.Errorf("%s is damaged: %w", path, err)
	case s.Format != format || s.Version < 1 || !filepath.IsLocal(s.Weights) || s.MaxLength < 1 || len(s.Words) == 1 || min(s.LongestAnswer, s.AnswerLimit) < 0,
		!slices.Contains([]kind{prompted, conversation, completion, instruction, plainText}, s.Kind) || s.Prompt == "":
		return s, fmt.Errorf("%s is damaged, or does not describe a fine-tuned model", path)
	}
	if sum, err := checksum.File(filepath.Join(dir, s.Weights)); err != nil {
		return s, err
	} else if sum != s.Checksum {
		return s, fmt.Errorf("%s is damaged, or is not the file that %s describes", filepath.Join(dir, s.Weights), summaryFile)
	}
	return s, nil
}
