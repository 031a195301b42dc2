package models_test

import (
	"fmt"
	"log"

	"github.com/basinopt/basin/models"
)

func ExampleNewNetwork() {
	cnn := models.Network{Shape: []int{1, 28, 28}, Filters: []int{16, 32}, Classes: 10}
	model, err := models.NewNetwork[float32](cnn, 64, 1)
	if err != nil {
		log.Fatal(err)
	}
	for _, w := range model.Weights {
		fmt.Println(w.Name(), w.Shape())
	}
	fmt.Println("losses", model.Loss.Shape())
	// Output:
	// conv1.weight (16, 1, 3, 3)
	// conv2.weight (32, 16, 3, 3)
	// output.weight (1568, 10)
	// output.bias (1, 10)
	// losses (64)
}
