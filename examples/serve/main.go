// Serve answers HTTP requests with a model that "basin train --out" saved.
//
//	basin train --data examples/ownmodel/rents.csv --target district --out model
//	go run ./examples/serve -model model
//	curl localhost:8080/predict -d '{"area": 70.6, "rooms": 3, "floor": 2, "lift": "yes", "rent": 1233}'
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"time"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/predict"
)

func main() {
	dir, address := flag.String("model", "model", "the saved `folder`"), flag.String("listen", "localhost:8080", "the `address` to serve on")
	flag.Parse()
	table, err := predict.Open(*dir)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("predicting %q from %q at http://%s/predict", table.Target(), table.Columns(), *address)
	server := &http.Server{Addr: *address, Handler: newHandler(table), ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

// A reply has a class and probabilities, or a value.
type reply struct {
	Class         *string            `json:"class,omitempty"`
	Probabilities map[string]float64 `json:"probabilities,omitempty"`
	Value         *float64           `json:"value,omitempty"`
	Notices       []string           `json:"notices,omitempty"`
}

// newHandler needs no lock: net/http's goroutines all share the one table.
func newHandler(table *predict.Table) http.Handler {
	mux, classes := http.NewServeMux(), table.Classes()
	mux.HandleFunc("POST /predict", func(w http.ResponseWriter, r *http.Request) {
		row, err := readRow(r.Body)
		var p predict.Prediction
		if err == nil {
			p, err = table.Predict(row)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer := reply{Value: &p.Value, Notices: p.Notices}
		if classes != nil {
			answer = reply{Class: &p.Class, Probabilities: map[string]float64{}, Notices: p.Notices}
			for k, class := range classes {
				answer.Probabilities[class] = p.Probabilities[k]
			}
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(answer); err != nil {
			log.Print(err)
		}
	})
	return http.MaxBytesHandler(mux, 1<<20)
}

// readRow takes one JSON object. Its strings are read as the training file's cells were, and null is a missing value.
func readRow(body io.Reader) (datasets.Row, error) {
	row := datasets.Row{Cells: map[string]string{}, Numbers: map[string]float64{}}
	text, err := io.ReadAll(body)
	if err != nil {
		return row, err
	}
	var object map[string]any
	if err := json.Unmarshal(text, &object); err != nil {
		return row, errors.Join(errors.New("the body must be one JSON object"), err)
	}
	for name, value := range object {
		switch value := value.(type) {
		case float64:
			row.Numbers[name] = value
		case string:
			row.Cells[name] = value
		case bool:
			row.Cells[name] = strconv.FormatBool(value)
		case nil:
			row.Cells[name] = ""
		default:
			return row, fmt.Errorf("column %.60q must be a number, a string, a boolean or null", name)
		}
	}
	return row, nil
}
