package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/basinopt/basin/models/predict"
)

// The probabilities and the value are those that NumPy gives for these models.
func TestServes(t *testing.T) {
	const flat = `"rooms": 3, "floor": 2, "rent": 1233.19`
	var group sync.WaitGroup
	defer group.Wait()
	for _, c := range []struct {
		model, body string
		status      int
		want        string
	}{
		{"v1", `{"area": 70.6, "lift": "yes", ` + flat + `}`, http.StatusOK, `^{"class":"Hill","probabilities":{"Centre":0.15357`},
		{"v1", `{"area": null, "lift": "broken", ` + flat + `}`, http.StatusOK, `"notices":.*broken`},
		{"v3", `{"mileage": "50.000", "charge": "50%"}`, http.StatusOK, `^{"value":22.490`},
		{"v3", `{"mileage": 50000, "charge": "50%"}`, http.StatusOK, `^{"value":22.490`},
		{"v1", `{"area": "big", "lift": "yes", ` + flat + `}`, http.StatusBadRequest, `"area": "big" is not a number`},
		{"v1", `{"aera": 70.6, "lift": "yes", ` + flat + `}`, http.StatusBadRequest, `no column "aera"`},
		{"v1", `{"area": [1]}`, http.StatusBadRequest, `"area" must be a number`},
		{"v1", `{} {}`, http.StatusBadRequest, `one JSON object`},
	} {
		table, err := predict.Open("../../models/predict/testdata/" + c.model)
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(newHandler(table))
		t.Cleanup(server.Close)
		for range 4 {
			group.Go(func() {
				response, err := server.Client().Post(server.URL+"/predict", "application/json", strings.NewReader(c.body))
				if err != nil {
					t.Error(err)
					return
				}
				defer response.Body.Close()
				if got, err := io.ReadAll(response.Body); err != nil || response.StatusCode != c.status || !regexp.MustCompile(c.want).Match(got) {
					t.Errorf("%s: status %d, %s, error %v", c.body, response.StatusCode, got, err)
				}
			})
		}
	}
}
