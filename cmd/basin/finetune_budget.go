package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/finetune"
)

// The default budgets of fine-tuning.
const (
	defaultEpochs = 3 // for a solver that takes gradients
	// A zeroth-order one gets the time of so many passes over a batch, but at least so many evaluations.
	defaultPasses, leastEvaluations = 1000, 2000
)

// addBudget adds the flags that "finetune" shares with "train", and --epochs.
func (f *finetuneFlags) addBudget(command *cobra.Command) {
	command.Flags().Float64Var(&f.epochs, "epochs", 0, "budget in passes over the training rows, in place of --steps")
	f.addTo(command, fmt.Sprintf("%d epochs, or for a zeroth-order solver from %d evaluations, and more where they are cheap", defaultEpochs, leastEvaluations),
		"twelve times as long as one takes, and with gradients at most an epoch")
	command.MarkFlagsMutuallyExclusive("epochs", "steps", "evaluations", "time")
}

func (f *finetuneFlags) checkEpochs(command *cobra.Command) error {
	if command.Flags().Changed("epochs") && !(f.epochs > 0 && f.epochs <= maxBudget) {
		return fmt.Errorf("--epochs must be a positive number, not %v", f.epochs)
	}
	return nil
}

// settleBudget turns epochs into steps, and fills in the defaults that depend on the solver and on the rows to train on.
func (f *finetuneFlags) settleBudget(opened *finetune.Problem, problem *catalog.Problem, solver *catalog.Solver) error {
	batch, err := strconv.Atoi(solver.Given("batch"))
	if err != nil {
		batch = problem.Batch
	}
	rows, _, _ := opened.Sizes()
	epoch, unset := (rows+batch-1)/batch, f.epochs == 0 && f.options.Steps+f.options.Evaluations == 0 && f.options.Time == 0
	if solver.ZerothOrder() {
		perPass := opened.ProbesPerPass(solver.For(problem).Cost())
		problem.ValidateEvery *= perPass
		if unset {
			f.options.Evaluations = max(defaultPasses*perPass, leastEvaluations)
		}
	} else {
		problem.ValidateEvery = min(problem.ValidateEvery, epoch*solver.Cost())
		if unset {
			f.epochs = defaultEpochs
		}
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
