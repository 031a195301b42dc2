package datasets_test

import (
	"fmt"
	"log"

	"github.com/basinopt/basin/datasets"
)

func ExampleFile() {
	table, err := datasets.File{Path: "../examples/ownmodel/rents.csv", Target: "rent"}.Read()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table)
	parts, err := datasets.Split[float32](table, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(parts.Train.Rows(), "training rows of", parts.Train.Features, "inputs")
	// Output:
	// ../examples/ownmodel/rents.csv: 300 rows, 5 features
	//   regression on column "rent"
	//   left out as identifiers or free text: "listing" (File.Keep uses a column all the same)
	//   8 missing cells filled from the training rows, in "floor"
	// 180 training rows of 9 inputs
}
