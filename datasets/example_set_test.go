package datasets_test

import (
	"fmt"
	"log"

	"github.com/basinopt/basin/datasets"
)

func ExampleSet_Split() {
	train, validation, test, err := datasets.Digits[float32]().Split(0.2, 0.2, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(train.Rows(), validation.Rows(), test.Rows())
	// Output: 1078 360 359
}

func ExampleBatches() {
	set := &datasets.Set[float64]{X: []float64{1, 2, 3, 4}, Y: []float64{10, 20, 30, 40}, Features: 1}
	batches := datasets.Batches[float64]{Set: set, Seed: 1}
	x, y := make([]float64, 2), make([]float64, 2) // such as the backing of two input tensors
	sum := 0.0
	for step := range 2 {
		if err := batches.Fill(x, y, step); err != nil {
			log.Fatal(err)
		}
		sum += y[0] + y[1]
	}
	fmt.Println("one pass:", sum)
	// Output: one pass: 100
}
