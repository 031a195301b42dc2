package study

import (
	"fmt"

	"github.com/basinopt/basin/train"
)

// formerKeys returns the key that plans up to format 2 gave a problem of the user's own. They did not hash
// datasets.Fields, so a task that has those matches no such key, and its trials run again.
func formerKeys(label string, task *train.Task) []string {
	if task.KeepLast || task.TrainingLoss != nil {
		return nil // its key is the same
	}
	return []string{label + fingerprint(task, fmt.Sprintln(task.Seed, task.Replace, task.ChooseByMetric, task.Metric.HigherIsBetter))}
}
