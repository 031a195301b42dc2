package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/train/catalog"
)

var errTextSettings = errors.New("a text takes no --data-settings; put them after the problem's name, as in characters:batch=16")

// textProblem reads --data as the plain text of the problem that spec names.
func (d *dataFlags) textProblem(command *cobra.Command, spec, model string) (*catalog.Problem, error) {
	if d.settings != "" {
		return nil, usage(errTextSettings)
	}
	var text string
	if err := interruptible(command.Context(), func() (err error) { text, err = catalog.ReadText(d.File); return err }); err != nil {
		return nil, err
	}
	problem, err := catalog.TextProblem(text, d.Path, spec, model)
	return problem, usage(err)
}
