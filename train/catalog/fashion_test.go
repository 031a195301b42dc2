// Reading the images takes a minute under the race detector.
//go:build !race

package catalog

import "testing"

func TestFashionMNIST(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 70,000 images")
	}
	p, s := parsed(t, "fashion-mnist:validation=128,test=256,batch=16", "adam")
	if r, err := trial(t, p, s, 1, 40); err != nil || r.Test < 0.5 {
		t.Errorf("result %+v, error %v", r, err)
	}
}
