package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/train/catalog"
)

// The default budgets of fine-tuning: for a solver that takes gradients, and for a zeroth-order one.
const (
	defaultEpochs              = 3
	defaultFinetuneEvaluations = 2000
)

// addBudget adds the flags that "finetune" shares with "train", and --epochs.
func (f *finetuneFlags) addBudget(command *cobra.Command) {
	command.Flags().Float64Var(&f.epochs, "epochs", 0, "budget in passes over the training rows, in place of --steps")
	f.addTo(command, fmt.Sprintf("%d epochs, or %d evaluations for a zeroth-order solver", defaultEpochs, defaultFinetuneEvaluations),
		"twelve times the passes that one takes, and with gradients at most an epoch")
	command.MarkFlagsMutuallyExclusive("epochs", "steps", "evaluations", "time")
}

func (f *finetuneFlags) checkEpochs(command *cobra.Command) error {
	if command.Flags().Changed("epochs") && !(f.epochs > 0 && f.epochs <= maxBudget) {
		return fmt.Errorf("--epochs must be a positive number, not %v", f.epochs)
	}
	return nil
}

// settleBudget turns epochs into steps, and fills in the defaults that depend on the solver and on the rows to train on.
func (f *finetuneFlags) settleBudget(problem *catalog.Problem, solver *catalog.Solver, rows int) error {
	batch, err := strconv.Atoi(solver.Given("batch"))
	if err != nil {
		batch = problem.Batch
	}
	epoch, unset := (rows+batch-1)/batch, f.epochs == 0 && f.options.Steps+f.options.Evaluations == 0 && f.options.Time == 0
	switch {
	case unset && solver.ZerothOrder():
		f.options.Evaluations = defaultFinetuneEvaluations
	case unset:
		f.epochs = defaultEpochs
	}
	if !solver.ZerothOrder() {
		problem.ValidateEvery = min(problem.ValidateEvery, epoch*solver.Cost())
	}
	if f.epochs > 0 {
		steps := max(1, math.Round(f.epochs*float64(epoch)))
		if steps > maxBudget {
			return fmt.Errorf("--epochs %v makes more than %d steps", f.epochs, maxBudget)
		}
		f.options.Steps = int(steps)
	}
	return nil
}
