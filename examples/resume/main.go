// Resume trains a network with checkpoints. Stop it with Ctrl-C, or kill it, and run it again:
// it carries on, and ends with the very weights that an unbroken run would have.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func main() {
	dir := flag.String("out", "resume-run", "folder for the checkpoints")
	steps := flag.Int("steps", 300_000, "length of the run")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	result, err := fit(ctx, *dir, *steps, func(p train.Point) error {
		fmt.Printf("step %d: validation loss %.4f\n", p.Step, p.ValidationLoss)
		return nil
	})
	switch {
	case errors.Is(err, context.Canceled):
		fmt.Printf("saved at step %d; run me again\n", result.Last.Step)
	case err != nil:
		log.Fatal(err)
	default:
		fmt.Printf("began at step %d; test accuracy %.3f\n", result.Resumed, result.Test)
	}
}

// fit builds everything afresh each time. Run then replaces the weights and the solver's state with the saved ones.
func fit(ctx context.Context, dir string, steps int, show func(train.Point) error) (*train.Result, error) {
	rows, validation, test, err := datasets.Digits[float32]().Split(0.2, 0.2, 1)
	if err != nil {
		return nil, err
	}
	model, err := models.NewNetwork[float32](models.Network{Shape: []int{64}, Hidden: []int{64}, Classes: 10}, 32, 1)
	if err != nil {
		return nil, err
	}
	return train.Run(ctx,
		&train.Task{Model: model, Train: rows, Validation: validation, Test: test},
		&solvers.PowerHP{Loss: model.Loss, Steps: steps},
		train.Options{Steps: steps, OnValidation: show, Checkpoint: train.Checkpoint{Dir: dir, Every: time.Second}})
}
