package models

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// fromPyTorch describes the files of testdata/pytorch/generate.py.
func fromPyTorch(path string) WeightFile {
	return WeightFile{Path: path, Transposed: []string{"dense1.weight", "output.weight"}, Names: map[string]string{
		"conv1": "conv", "conv1.scale": "bn1.weight", "conv1.shift": "bn1.bias",
		"dense1": "fc1", "dense1.scale": "bn2.weight", "dense1.shift": "bn2.bias", "output": "fc2",
	}}
}

func outputsAfterLoading(t *testing.T, f WeightFile, input []float64) (*Model, []float64) {
	t.Helper()
	m, err := NewNetwork[float64](Network{Shape: []int{1, 4, 4}, Filters: []int{2}, Hidden: []int{8}, Classes: 3, BatchNorm: true}, 2, 1)
	if err == nil {
		err = errors.Join(f.Load(m.Weights), gorgonia.Let(m.Input, tensor.New(tensor.WithShape(m.Input.Shape()...), tensor.WithBacking(input))))
	}
	if err != nil {
		t.Fatal(err)
	}
	o, err := graph.NewObjective[float64](m.Output, nil, graph.Evaluation())
	if err == nil {
		_, err = o.Losses(nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m, o.Output()
}

func TestWeightsAsPyTorchSavesThem(t *testing.T) {
	var want map[string][]float64
	text, _ := os.ReadFile("testdata/pytorch/expected.json")
	if err := json.Unmarshal(text, &want); err != nil {
		t.Fatal(err)
	}
	for name, kind := range map[string]string{"f32.safetensors": "f32", "f16.safetensors": "f16", "model.safetensors.index.json": "bf16", "": "bf16"} {
		original := fromPyTorch(filepath.Join("testdata/pytorch", name))
		m, got := outputsAfterLoading(t, original, want["input"])
		if !floats.EqualApprox(got, want[kind], 1e-5) {
			t.Errorf("%s: got %v, want %v", name, got, want[kind])
		}
		back := fromPyTorch(filepath.Join(t.TempDir(), "back"))
		if err := back.Save(m.Weights); err != nil {
			t.Fatal(err)
		}
		if _, again := outputsAfterLoading(t, back, want["input"]); !slices.Equal(again, got) {
			t.Errorf("%s: saved and loaded again, it gives %v", name, again)
		}
		theirs, _ := original.Shapes()
		ours, _ := back.Shapes()
		for key, shape := range ours {
			if theirs[key] == nil || !slices.Equal(squeeze(shape), squeeze(theirs[key])) {
				t.Errorf("%s was saved with shape %v, and PyTorch's has %v", key, shape, theirs[key])
			}
		}
	}
}

func TestWeightFilesRefused(t *testing.T) {
	dir := t.TempDir()
	file := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for want, f := range map[string]WeightFile{
		"stored as BOOL":         {Path: "testdata/pytorch", Names: map[string]string{"w": "mask"}},
		`no weight or layer "v"`: {Path: "testdata/pytorch", Transposed: []string{"v"}},
		"outside its folder":     {Path: file("outside.json", `{"weight_map": {"w": "../w"}}`)},
		"shard absent":           {Path: file("lacking.json", `{"weight_map": {"w": "absent"}}`)},
		"not an index":           {Path: file("config.json", `{}`)},
		"git lfs pull":           {Path: file("pointer", "version https://git-lfs.github.com/spec/v1\n")},
		"as torch.save writes":   {Path: file("model.bin", "PK\x03\x04\x00\x00\x08\x08\x00")},
		"model.safetensors":      {Path: dir},
	} {
		if err := f.Load(gorgonia.Nodes{matrix(gorgonia.NewGraph(), "w", 1, 1.0, 2, 3)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWeightsAreStreamed(t *testing.T) {
	const rows, columns = 1001, 999
	values := make([]float32, rows*columns)
	for i := range values {
		values[i] = float32(i)
	}
	f := WeightFile{Path: filepath.Join(t.TempDir(), "w"), Transposed: []string{"w"}}
	from, to := matrix(gorgonia.NewGraph(), "w", rows, values...), matrix(gorgonia.NewGraph(), "w", columns, make([]float32, len(values))...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := errors.Join(f.Save(gorgonia.Nodes{from}), LoadWeights(f.Path, gorgonia.Nodes{to})); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 4*rows*columns/8 {
		t.Errorf("saving and loading %d bytes allocated %d", 4*len(values), used)
	}
	for i, v := range to.Value().Data().([]float32) {
		if want := values[i%rows*columns+i/rows]; v != want {
			t.Fatalf("element %d is %v, want %v", i, v, want)
		}
	}
}

func FuzzWeights(f *testing.F) {
	sample, _ := os.ReadFile("testdata/pytorch/f16.safetensors")
	f.Add(sample)
	path := filepath.Join(f.TempDir(), "w")
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
		bias := []float32{7, 7, 7}
		if err := LoadWeights(path, gorgonia.Nodes{matrix(gorgonia.NewGraph(), "fc2.bias", 1, bias...)}); err != nil && !slices.Equal(bias, []float32{7, 7, 7}) {
			t.Errorf("%v, and yet the weight became %v", err, bias)
		}
	})
}
