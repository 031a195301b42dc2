package catalog

import (
	"fmt"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/train"
)

func metricSetting() Setting {
	return choice("metric", "that scores the test set and chooses the iterate (accuracy, or rmse)",
		"accuracy", "balanced-accuracy", "auc", "log-loss", "rmse", "mae").optional()
}

// scoreBy replaces the default metric of a network's problem.
func (p *Problem) scoreBy(name string) error {
	offered := map[string]train.Metric{
		"balanced-accuracy": {HigherIsBetter: true, Measure: (*train.Evaluator).BalancedAccuracy},
		"auc":               {HigherIsBetter: true, Measure: (*train.Evaluator).AUC},
		"log-loss":          {Measure: (*train.Evaluator).LogLoss},
	}
	advice := "for classes, choose from accuracy, balanced-accuracy, auc, log-loss"
	if p.Loss == SquaredError {
		offered, advice = map[string]train.Metric{"mae": {Measure: (*train.Evaluator).MAE}}, "for a number, choose from rmse, mae"
	}
	metric, ok := offered[name]
	if !ok {
		return fmt.Errorf("the metric %s does not suit the target; %s", name, advice)
	}
	metric.Name = name
	p.Metric = metric
	p.amend(func(instance *Instance) {
		instance.Metric, instance.ChooseByMetric = metric, true
		if p.Loss == SquaredError && instance.Schema != nil {
			// A file's targets are standardised, and its errors are given in their own units.
			instance.Metric.Measure = func(e *train.Evaluator, data datasets.Source) (float64, error) {
				value, err := metric.Measure(e, data)
				return value * instance.Schema.Target.Scale, err
			}
		}
	})
	return nil
}
