// Package store keeps the results of trials in a folder of JSON Lines files.
//
// Each process appends to a new file of its own, so no lock is needed, even on
// a cluster's shared disk, and a torn line can only be a file's last.
package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
)

const (
	format = 1
	module = "github.com/basinopt/basin"
)

// An ID identifies a trial by everything that determines its result.
type ID [16]byte

// Identify hashes a description of a trial.
func Identify(description []byte) ID {
	sum := sha256.Sum256(description)
	return ID(sum[:len(ID{})])
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText writes the ID in hexadecimal.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("%q is not a trial's identity", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// A Record is the outcome of one trial. All its numbers are finite.
type Record struct {
	ID               ID       `json:"id"`
	Failure          string   `json:"failure,omitempty"`           // why the trial did not finish
	Validation       float64  `json:"validation"`                  // the loss that chose the returned iterate
	ValidationMetric *float64 `json:"validation_metric,omitempty"` // if set, it chose first and the loss broke ties
	Metric           float64  `json:"metric"`                      // the test result of that iterate
	Extras           []Extra  `json:"extras,omitempty"`
	Steps            int      `json:"steps"`
	Evaluations      int      `json:"evaluations"`
	BestStep         int      `json:"best_step"`
	Seconds          float64  `json:"seconds"`

	// Curve[i] is the Metric that a stop after i*Every steps would have given.
	// The last point of a finished trial is at Steps.
	Curve []float32 `json:"curve,omitempty"`
	Every int       `json:"every,omitempty"`
	// Losses[i] is the mean training loss between the points i and i+1 of Curve.
	Losses []float32 `json:"losses,omitempty"`

	Origin *Origin `json:"-"`
}

// An Extra is a further figure that a problem measures.
type Extra struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

// EvaluationsAt returns how many evaluations the first steps of the trial took.
func (r *Record) EvaluationsAt(step float64) float64 {
	return step * float64(r.Evaluations) / float64(max(r.Steps, 1))
}

// An Origin is the first line of a file: what wrote the rest.
type Origin struct {
	Format int    `json:"format"`
	Basin  string `json:"basin"`
	Go     string `json:"go"`
	CPU    string `json:"cpu"`
}

func thisProcess() *Origin {
	origin := &Origin{Format: format, Basin: "(devel)", Go: runtime.Version(), CPU: runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if m.Path == module && m.Version != "" {
				origin.Basin = m.Version
			}
		}
	}
	info, _ := os.ReadFile("/proc/cpuinfo") // elsewhere, the architecture has to do
	if name := regexp.MustCompile(`(?m)^model name\s*: (.+)$`).FindSubmatch(info); name != nil {
		origin.CPU = fmt.Sprintf("%s (%s)", name[1], runtime.GOARCH)
	}
	return origin
}
