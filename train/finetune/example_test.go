package finetune_test

import (
	"context"
	"fmt"
	"log"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/finetune"
)

func Example() {
	ctx := context.Background()
	problem, err := finetune.Open(ctx, finetune.Job{
		Model:  "distilbert/distilgpt2",
		Data:   datasets.File{Path: "train.csv", Test: "dev.csv", Target: "label"},
		Prompt: "{text} It was",
		Words:  []finetune.Word{{Class: "negative", Text: "terrible"}, {Class: "positive", Text: "great"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	task, err := problem.NewTask(16, 1)
	if err != nil {
		log.Fatal(err)
	}
	solver := &solvers.ZoVH{Loss: task.Model.Loss, Steps: 600}
	solver.Rate, solver.Radius = task.Schedules()
	result, err := train.Run(ctx, task.Task, solver, train.Options{Steps: 600, ValidateEvery: 100})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("accuracy:", result.Test)
	if err := task.Save("run"); err != nil {
		log.Fatal(err)
	}
}
