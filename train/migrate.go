package train

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Versions 1 and 2 of a checkpoint were in encoding/gob, so the names of the fields in this file are stored data.

// migrate opens a checkpoint of version 1 or 2.
func migrate(file *checkpointFile) (settings, remainder, error) {
	buffered := bufio.NewReader(file.body)
	decoder := gob.NewDecoder(buffered)
	var old struct{ Given, Found map[string]string }
	err := decoder.Decode(&old)
	s := settings{given: old.Given, found: migrateKeys(old.Found)}
	if file.version == 1 {
		s.unrecorded = []string{"generator"}
		if old.Found["precision"] == "float64" {
			return s, restOfVersion1[float64](decoder), err
		}
		return s, restOfVersion1[float32](decoder), err
	}
	return s, func() (snapshot, *io.SectionReader, error) {
		var old struct {
			Progress struct {
				Now                         gobPoint
				LastCost, BestAt, Restarted int
				LossSum                     float64
				History                     []gobPoint
			}
			Present, Best map[string][]float64
		}
		err := decoder.Decode(&old)
		ahead, _ := file.body.Seek(0, io.SeekCurrent)
		p, at := old.Progress, ahead-int64(buffered.Buffered())
		return snapshot{progress{p.Now.point(), p.LastCost, p.LossSum, points(p.History), p.BestAt, p.Restarted}, old.Present, old.Best},
			io.NewSectionReader(file.body, at, file.body.Size()-at), err
	}, err
}

// restOfVersion1 reads the format that had the bulk within the gob.
func restOfVersion1[T float32 | float64](decoder *gob.Decoder) remainder {
	type iterate struct {
		Weights    []T
		Statistics map[string][]float64
	}
	return func() (snapshot, *io.SectionReader, error) {
		var old struct {
			Progress struct {
				Now              gobPoint
				LastCost, BestAt int
				LossSum          float64
				History          []gobPoint
				Best             iterate
			}
			Present iterate
			Solver  []byte
		}
		err := decoder.Decode(&old)
		p, bulk := old.Progress, old.Solver
		if p.BestAt >= 0 {
			bulk = append(bulk, raw(p.Best.Weights)...)
		}
		bulk = append(bulk, raw(old.Present.Weights)...)
		return snapshot{progress{p.Now.point(), p.LastCost, p.LossSum, points(p.History), p.BestAt, 0}, old.Present.Statistics, p.Best.Statistics},
			io.NewSectionReader(bytes.NewReader(bulk), 0, int64(len(bulk))), err
	}
}

type gobPoint struct {
	Step, Forward, Backward                             int
	Elapsed                                             time.Duration
	TrainLoss, ValidationLoss, ValidationMetric, Metric float64
	Kept                                                bool
}

//nolint:staticcheck // A conversion would tie the names of Point's fields to the stored ones.
func (p gobPoint) point() Point {
	return Point{Step: p.Step, Forward: p.Forward, Backward: p.Backward, Elapsed: p.Elapsed, Kept: p.Kept,
		TrainLoss: p.TrainLoss, ValidationLoss: p.ValidationLoss, ValidationMetric: p.ValidationMetric, Metric: p.Metric}
}

func points(old []gobPoint) (history []Point) {
	for _, p := range old {
		history = append(history, p.point())
	}
	return history
}

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

// migrateKeys reads the settings that named Go's types and fields, and that left some keys out.
func migrateKeys(old map[string]string) map[string]string {
	found := map[string]string{
		"generator":           cmp.Or(old["generator"], "none"),
		"keep last":           fmt.Sprint(old["keep last"] != ""),
		"other training loss": fmt.Sprint(old["training loss"] != ""),
		"big-endian":          fmt.Sprint(old["byte order"] != ""),
	}
	for key, value := range old {
		if key == "solver" || strings.HasSuffix(key, ".Base") {
			value = migrateSolverName(value)
		}
		if key != "training loss" && key != "byte order" {
			found[strings.ToLower(wordBoundary.ReplaceAllString(key, "$1-$2"))] = value
		}
	}
	return found
}

func migrateSolverName(goType string) string {
	name, _ := strings.CutPrefix(goType, "*solvers.")
	switch {
	case name == "ScheduleFree":
		return "schedule-free"
	case slices.Contains(strings.Fields("SGD Adam AdamW Lion Muon SAM SLGH PowerHP ZoVH ZoAR ZOO MeZO FZOO HiZOO ZoDiag"), name):
		return strings.ToLower(name)
	}
	return outsideSolver
}
