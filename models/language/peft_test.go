package language

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/models/internal/safetensors"
)

// copyWith copies a folder of testdata, and adds the entries of a JSON object to one of its files.
func copyWith(t *testing.T, name, file, entries string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
	f := files{}
	_, _ = f.fetch(t.Context(), folder(dir), file) // it may be new
	check(t, f.edit(file, func(s settings) { check(t, json.Unmarshal([]byte(entries), &s)) }))
	check(t, f.save(dir))
	return dir
}

func reference(t *testing.T, folder string) (e expected) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", folder, "expected.json"))
	check(t, err)
	check(t, json.Unmarshal(content, &e))
	return e
}

func start(t *testing.T, l Location, tuning Tuning) *Model {
	t.Helper()
	p, err := l.Open(t.Context(), tuning)
	check(t, err)
	m, err := p.NewModel(1)
	check(t, err)
	return m
}

func TestAModelStartsFromPEFTsAdapter(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		l := Location{Name: filepath.Join(e.folder, "adapter"), Base: e.folder}
		m := start(t, l, Tuning{})
		if want := load(t, e.folder, e.tuning); !reflect.DeepEqual(m.Tuning, want.Tuning) || m.Checksum != want.Checksum {
			t.Errorf("the tuning is %+v", m.Tuning)
		}
		wantLogits(t, m, e.Tokens, e.Adapted, 1e-4)
	})
}

// The adapter "mixed" has rsLoRA, a rank and an alpha for some modules, a pattern of targets and one A for all of c_attn.
func TestPEFTsSettingsAreHonoured(t *testing.T) {
	l, e := Location{Name: "testdata/gpt2/mixed", Base: "testdata/gpt2"}, reference(t, "gpt2/mixed")
	for _, tuning := range []Tuning{{}, {Rank: 5, Alpha: 1, Projections: []string{"query", "key", "value", "output", "up", "down"}}, {AllWeights: true}} {
		m, dir := start(t, l, tuning), t.TempDir()
		wantLogits(t, m, e.Tokens, e.Adapted, 1e-4)
		_, err := m.Save(dir)
		check(t, err)
		again := load(t, dir, Tuning{AllWeights: tuning.AllWeights})
		if wantLogits(t, again, e.Tokens, e.Adapted, 1e-4); again.Tuning.Alpha != m.Tuning.Alpha {
			t.Errorf("%+v was saved, and %+v opened", m.Tuning, again.Tuning)
		}
	}
	for _, tuning := range []Tuning{{Rank: 2}, {Projections: []string{"query"}}, {Blocks: 1}} {
		if _, err := l.Open(t.Context(), tuning); err == nil || !strings.Contains(err.Error(), "cannot hold it") {
			t.Errorf("%+v: %v", tuning, err)
		}
	}
}

func TestPEFTsOtherSettingsAreRefusedByName(t *testing.T) {
	for entries, want := range map[string]string{
		`{"use_dora": true}`:                "use_dora = true is not implemented",
		`{"modules_to_save": ["lm_head"]}`:  `modules_to_save = ["lm_head"]`,
		`{"bias": "all"}`:                   `bias = "all"`,
		`{"peft_type": "IA3"}`:              `peft_type = "IA3"`,
		`{"task_type": "SEQ_CLS"}`:          `task_type = "SEQ_CLS"`,
		`{"init_lora_weights": "pissa"}`:    `init_lora_weights = "pissa"`,
		`{"next_years_variant": {"k": 1}}`:  "next_years_variant",
		`{"r": 3}`:                          "has shape [2 16] and not [3 16]",
		`{"r": 0}`:                          "r or lora_alpha",
		`{"layers_to_transform": 1}`:        "has base_model.model.model.layers.0.self_attn.q_proj.lora_A.weight",
		`{"exclude_modules": ["v_proj"]}`:   "layers.0.self_attn.v_proj.lora_A.weight",
		`{"target_modules": "all-linear"}`:  "no tensor base_model.model.model.layers.0.self_attn.k_proj",
		`{"target_modules": "(?!k).*proj"}`: "target_modules",
	} {
		l := Location{Name: copyWith(t, "llama/adapter", adapterConfigFile, entries), Base: "testdata/llama"}
		if _, err := l.Open(t.Context(), Tuning{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", entries, err, want)
		}
	}
}

func TestAnAdaptersFolderHasItsText(t *testing.T) {
	base, dir := copyWith(t, "gpt2", settingsFile, `{"chat_template": "as it was"}`), t.TempDir()
	m := load(t, base, Tuning{Blocks: 1})
	_, err := m.Save(dir)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(base, templateFile), []byte("a later one"), 0o666))
	again := load(t, dir, Tuning{})
	if !reflect.DeepEqual(again.files, m.files) || !strings.Contains(string(m.files[settingsFile]), "GPT2Tokenizer") || again.Name != base || again.Adapter != dir {
		t.Errorf("%s over %s has %s and %s", again.Adapter, again.Name, again.files[settingsFile], again.files[templateFile])
	}
	if again.CheckDestination(dir) == nil || again.CheckDestination(base) == nil {
		t.Error("what it starts from may be written over")
	}
	if _, err := (Location{Name: dir, Checksum: "another"}).Open(t.Context(), Tuning{}); err == nil {
		t.Error("another model was taken")
	}
	_, err = load(t, base, Tuning{AllWeights: true}).Save(dir)
	check(t, err)
	if both, plain := load(t, dir, Tuning{}), start(t, Location{Name: dir, Plain: true}, Tuning{}); both.Name != dir || both.Adapter != dir || plain.Adapter != "" {
		t.Errorf("a folder with a whole model too opens as %q over %s, and plainly as %q", both.Adapter, both.Name, plain.Adapter)
	}
}

func TestAStoredOutputLayerOverrulesTheConfiguration(t *testing.T) {
	e, tied := reference(t, "llama3"), copyWith(t, "llama3", configFile, `{"tie_word_embeddings": true, "auto_map": {"AutoConfig": "own.Config"}}`)
	wantLogits(t, load(t, tied, Tuning{}), e.Tokens, e.Logits, 1e-4)

	m, dir := load(t, tied, Tuning{AllWeights: true}), t.TempDir()
	copy(m.elements(outputLayer), m.elements(m.prefix+m.tokenTable))
	_, err := m.Save(dir)
	check(t, err)
	if config := string(load(t, dir, Tuning{}).files[configFile]); !strings.Contains(config, `"tie_word_embeddings": false`) || strings.Contains(config, "auto_map") {
		t.Error(config)
	}
	check(t, os.WriteFile(filepath.Join(dir, configFile), m.files[configFile], 0o666))
	if !load(t, dir, Tuning{}).tied {
		t.Error("a copy of the table of tokens is held twice")
	}
}

func tensorsOf(t *testing.T, path string) (types map[string]string, values map[string][]float64) {
	t.Helper()
	file, err := safetensors.Open(path)
	check(t, err)
	defer file.Close()
	types, values = map[string]string{}, map[string][]float64{}
	for name, tensor := range file.Tensors {
		types[name] = tensor.Type
		check(t, safetensors.Read(tensor, func(piece []float64) { values[name] = append(values[name], piece...) }))
	}
	return types, values
}

func TestExportHasTheWeightsThatPEFTMerges(t *testing.T) {
	eachModel(t, func(t *testing.T, e expected) {
		dir := filepath.Join(t.TempDir(), "new", "merged")
		check(t, Location{Name: filepath.Join(e.folder, "adapter"), Base: e.folder}.Export(t.Context(), dir))
		types, values := tensorsOf(t, dir)
		wantTypes, want := tensorsOf(t, e.folder)
		if !reflect.DeepEqual(types, wantTypes) {
			t.Errorf("the types are %v", types)
		}
		_, merged := tensorsOf(t, filepath.Join(e.folder, "adapter", "merged.safetensors"))
		for name := range want {
			if merged[name] == nil && !slices.Equal(values[name], want[name]) || merged[name] != nil && !floats.EqualApprox(values[name], merged[name], 1e-6) {
				t.Errorf("%s differs", name)
			}
		}
		if m := load(t, dir, Tuning{}); len(merged) == 0 || m.Adapter != "" {
			t.Error("nothing was merged")
		}
	})
}

func TestExportIsWholeOrAbsent(t *testing.T) {
	parent := t.TempDir()
	dir, l := filepath.Join(parent, "merged"), Location{Name: "testdata/llama3/adapter", Base: copyWith(t, "llama3", generationFile, `{"top_k": 3}`)}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	overflow := Location{Name: copyWith(t, "llama3/adapter", adapterConfigFile, `{"lora_alpha": 1e9}`), Base: l.Base}
	stopped, refused := l.Export(cancelled, dir), overflow.Export(t.Context(), dir)
	if left, _ := os.ReadDir(parent); !errors.Is(stopped, context.Canceled) || refused == nil || !strings.Contains(refused.Error(), "not finite in F16") || len(left) > 0 {
		t.Fatal(stopped, refused, left)
	}
	check(t, os.Mkdir(dir, 0o777))
	check(t, l.Export(t.Context(), dir))
	if err := l.Export(t.Context(), dir); err == nil || !strings.Contains(string(load(t, dir, Tuning{}).files[generationFile]), "top_k") {
		t.Error("the export was replaced, or has no generation settings")
	}
}

func TestAnExportListsEveryTokenThatEndsAnAnswer(t *testing.T) {
	dir := t.TempDir()
	check(t, Location{Name: copyWith(t, "llama3", settingsFile, `{"eos_token": "<unk>"}`)}.Export(t.Context(), dir))
	if got := strings.Fields(string(load(t, dir, Tuning{}).files[generationFile])); strings.Join(got, "") != `{"eos_token_id":[0,2]}` {
		t.Error(got)
	}
}
