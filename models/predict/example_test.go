package predict_test

import (
	"fmt"
	"log"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/predict"
)

func ExampleOpen() {
	table, err := predict.Open("testdata/v1") // from "basin train --target district --out"
	if err != nil {
		log.Fatal(err)
	}
	p, err := table.Predict(datasets.Row{
		Cells:   map[string]string{"lift": "yes"},
		Numbers: map[string]float64{"area": 70.6, "rooms": 3, "floor": 2, "rent": 1233.19},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s %.2f\n", p.Class, table.Classes(), p.Probabilities)
	// Output: Hill [Centre Harbour Hill Outskirts] [0.15 0.32 0.34 0.19]
}

func ExampleNew() {
	model, err := models.NewNetwork[float32](models.Network{Shape: []int{2}, Hidden: []int{8}, Classes: 3, BatchNorm: true}, 64, 1)
	if err != nil {
		log.Fatal(err)
	}
	// Train the model here, or load its weights.
	p, err := predict.New[float32](model)
	if err != nil {
		log.Fatal(err)
	}
	logits, err := p.Predict(nil, []float32{0.5, -1, 2, 0}) // two rows, though the graph was built for 64
	fmt.Println(len(logits), err)
	// Output: 6 <nil>
}
