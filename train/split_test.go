package train

import (
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

func TestASplitBatchGivesTheSameRun(t *testing.T) {
	for name, solver := range map[string]func(loss *gorgonia.Node) gorgonia.Solver{
		"adamw":   func(*gorgonia.Node) gorgonia.Solver { return &solvers.AdamW{Rate: solvers.Constant(0.05), Clip: 0.1} },
		"auto":    func(*gorgonia.Node) gorgonia.Solver { return &solvers.Auto{Steps: 12} }, // it moves only the rows that were looked up
		"powerhp": func(loss *gorgonia.Node) gorgonia.Solver { return &solvers.PowerHP{Loss: loss, Steps: 12, Probes: 2} },
		"sam":     func(loss *gorgonia.Node) gorgonia.Solver { return &solvers.SAM{Loss: loss, Base: &solvers.SGD{}} },
		"zovh":    func(loss *gorgonia.Node) gorgonia.Solver { return &solvers.ZoVH{Loss: loss, Steps: 12} },
	} {
		run := func(most int) (figures []float64, largest int) {
			c := &counter{masked: true, resizable: true}
			task := &Task{Model: must(c.build(7, 3)), Train: votes(17, 2, 1), Validation: votes(9, 2, 2), Seed: 3, KeepLast: true}
			task.Model.MostRows = func(int, bool) int { return most }
			result := must(Run(t.Context(), task, solver(task.Model.Loss), Options{Steps: 12, ValidateEvery: 12}))
			for _, m := range c.built[1:] {
				largest = max(largest, m.Mask.Shape()[0])
			}
			last := result.Last
			return append(weightsOf(task), last.TrainLoss, last.ValidationLoss, result.Test, float64(last.Forward), float64(last.Backward)), largest
		}
		want, _ := run(7)
		for _, most := range []int{1, 3} { // pieces of 3 leave a short one
			if got, largest := run(most); !floats.EqualApprox(got, want, 1e-9) || largest != most {
				t.Errorf("%s in graphs of up to %d rows, want %d:\ngot  %v\nwant %v", name, largest, most, got, want)
			}
		}
	}
}

// ownMachine stands for an outside solver, which may evaluate the graph by any means.
type ownMachine struct {
	Loss *gorgonia.Node
	rows []int
}

func (s *ownMachine) Report() solvers.Report { return solvers.Report{} }
func (s *ownMachine) Step([]gorgonia.ValueGrad) error {
	s.rows = append(s.rows, s.Loss.Shape()[0])
	return nil
}

func TestAnOutsideReporterSeesWholeBatches(t *testing.T) {
	task := (&counter{masked: true, resizable: true}).task(8)
	task.Model.MostRows = func(int, bool) int { return 1 }
	solver := &ownMachine{Loss: task.Model.Loss}
	if must(Run(t.Context(), task, solver, Options{Steps: 2})); !slices.Equal(solver.rows, []int{4, 4}) {
		t.Errorf("it saw batches of %v rows", solver.rows)
	}
}

func TestABatchThatCannotBeSplitIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*models.Model){
		"Resize":   func(m *models.Model) { m.Resize = nil },
		"each row": func(m *models.Model) { m.Loss = must(gorgonia.Sum(m.Loss)) },
		"BatchNorm": func(m *models.Model) {
			if _, _, _, _, err := gorgonia.BatchNorm(m.Output, nil, nil, 0.1, 1e-5); err != nil {
				t.Fatal(err)
			}
		},
	} {
		task := (&counter{masked: true, resizable: true}).task(8)
		task.Model.MostRows = func(int, bool) int { return 1 }
		spoil(task.Model)
		if _, err := Run(t.Context(), task, &solvers.SGD{}, Options{Steps: 1}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}
