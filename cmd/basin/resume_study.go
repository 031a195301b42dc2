package main

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/study"
)

// earlierStudy returns the study in --out, or nil if there is none or it is to be overwritten.
func earlierStudy(o study.Options) (saved *study.Saved, err error) {
	if o.Dir == "" || o.Overwrite {
		return nil, nil
	}
	if saved, err = study.ReadSaved(o.Dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return saved, err
}

// refuseOtherStudy returns an error if the study in dir has none of the problems of s, even under other settings.
func refuseOtherStudy(dir string, earlier *study.Saved, s *study.Study) error {
	if earlier == nil || len(s.Problems) == 0 {
		return nil
	}
	for _, was := range earlier.Problems {
		for _, p := range s.Problems {
			if p.Name == was.Name || nameIn(p.Spec) == nameIn(was.Spec) {
				return nil
			}
		}
	}
	return studyError(fmt.Errorf("%s holds a study of other problems, such as %s; %w", dir, earlier.Problems[0].Name, study.ErrOccupied))
}

func givesBudget(command *cobra.Command) bool {
	return slices.ContainsFunc([]string{"steps", "evaluations", "seconds"}, command.Flags().Changed)
}

// inherit gives the flags that were left out the values of the earlier study.
func (c *comparison) inherit(command *cobra.Command, earlier *study.Saved) error {
	var except []string
	if givesBudget(command) {
		except = []string{"steps", "evaluations", "seconds"}
	}
	if err := fillFlags(command, earlier.Notes, except...); err != nil {
		return err
	}
	given := command.Flags().Changed
	if !given("seed") {
		c.Seed = earlier.Seed
	}
	if !given("trials") {
		c.Trials = earlier.Trials
	}
	if !given("tune") {
		c.Tune = earlier.Tune
	}
	if !given("tune-repeats") {
		c.TuneRepeats = earlier.TuneRepeats
	}
	for i := 0; !given("solver") && i < len(earlier.Solvers); i++ {
		c.solvers = append(c.solvers, earlier.Solvers[i].Spec)
	}
	return nil
}

// inheritProblems adds the earlier study's problems where their flag is left out. Those that stay keep their settings,
// their model and their budget, unless the flag for that is not what it was.
func (c *comparison) inheritProblems(command *cobra.Command, earlier *study.Saved) error {
	given := command.Flags().Changed
	for _, was := range earlier.Problems {
		hash, kind := setting(was.Spec, "sha256"), nameIn(was.Spec)
		at := slices.IndexFunc(c.Problems, func(p study.Problem) bool {
			return p.Name == was.Name || kind == "data" && slices.Contains(notedValues(earlier.Notes, "data"), p.Name)
		})
		switch {
		case at >= 0:
		case hash != "" && given("data"), kind != "data" && given("problem"):
			continue
		case hash != "" || !slices.ContainsFunc(catalog.Problems(), func(e catalog.Entry) bool { return e.Name == kind }):
			return fmt.Errorf("the study in --out does not say how to make its problem %s; repeat the command that ran it, or choose another folder", was.Name)
		default:
			at, c.Problems = len(c.Problems), append(c.Problems, study.Problem{Name: was.Name})
		}
		p := &c.Problems[at]
		p.Name = was.Name
		if settings, isTable := strings.CutPrefix(typeable(was.Spec), "data:"); !isTable {
			p.Spec = typeable(was.Spec)
		} else if repeats(command, earlier.Notes, "data-settings") {
			p.Spec = settings
		}
		if p.Model = c.model; was.Model == "" || repeats(command, earlier.Notes, "model") {
			p.Model = was.Model
		}
		if !givesBudget(command) {
			p.Steps, p.Evaluations, p.Seconds = was.Steps, was.Evaluations, was.Seconds
		}
	}
	return nil
}

// inheritedTrials returns the --trials of the earlier study. The file's own number stands where it is larger.
func inheritedTrials(earlier *study.Saved, s *study.Study) int {
	if earlier != nil && (earlier.Notes == nil || notedValues(earlier.Notes, "trials") != nil) && earlier.Trials > s.ReportedTrials() {
		return earlier.Trials
	}
	return 0
}
