package finetune

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/models/language"
)

// A reference is what TRL's SFTTrainer makes of some rows, from scripts/chat_reference.py.
type reference struct {
	Model, Template string
	Files           map[string]json.RawMessage
	Sets            []struct {
		Rows []json.RawMessage
		Want []struct{ IDs, Trained, Prompt []int }
	}
}

func readReference(t *testing.T, path string) (r reference) {
	content, err := os.ReadFile(path)
	check(t, err)
	check(t, json.Unmarshal(content, &r))
	return r
}

// copyModel returns a folder with a tiny model, in which the given files are replaced, or removed if empty.
func copyModel(t testing.TB, name string, files map[string]string) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(tinyModels+name)))
	for file, content := range files {
		if check(t, os.RemoveAll(filepath.Join(dir, file))); content != "" {
			check(t, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o666))
		}
	}
	return dir
}

// edited returns a tiny model's JSON file with some keys set.
func edited(t testing.TB, file, keys string) string {
	content, err := os.ReadFile(tinyModels + file)
	check(t, err)
	var all map[string]json.RawMessage
	check(t, json.Unmarshal(content, &all))
	check(t, json.Unmarshal([]byte(keys), &all))
	content, err = json.Marshal(all)
	check(t, err)
	return string(content)
}

// styledModel returns a model with room for a reference's tokens, and its files. Its template may keep {% generation %}.
func styledModel(t *testing.T, r reference, marked bool) string {
	files := map[string]string{"tokenizer.json": "", "model.safetensors.index.json": ""}
	for name, content := range r.Files {
		text := string(content)
		_ = json.Unmarshal(content, &text) // merges.txt is a string
		files[name] = text
	}
	if r.Template != "" {
		template, err := os.ReadFile("testdata/reference/" + r.Template + ".jinja")
		if check(t, err); !marked {
			template = regexp.MustCompile(`\{%- (end)?generation -%\}`).ReplaceAll(template, []byte("{#- -#}"))
		}
		files["chat_template.jinja"] = string(template)
	}
	files["config.json"] = edited(t, "llama3/config.json", `{"vocab_size": 340, "max_position_embeddings": 1024}`)
	files["model.safetensors"] = zeroWeights(t, 340)
	return copyModel(t, "llama3", files)
}

// zeroWeights returns a file with the tensors of the tiny llama3, for a larger vocabulary.
func zeroWeights(t *testing.T, vocabulary int) string {
	type tensor struct {
		Type    string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	shards, err := filepath.Glob(tinyModels + "llama3/*.safetensors")
	check(t, err)
	tensors, size := map[string]*tensor{}, 0
	for _, shard := range shards {
		content, err := os.ReadFile(shard)
		check(t, err)
		check(t, json.NewDecoder(strings.NewReader(string(content[8:]))).Decode(&tensors))
	}
	delete(tensors, "__metadata__")
	for name, x := range tensors {
		if strings.Contains(name, "embed_tokens") || strings.Contains(name, "lm_head") {
			x.Shape[0] = vocabulary
		}
		n := 4
		for _, extent := range x.Shape {
			n *= extent
		}
		x.Type, x.Offsets, size = "F32", [2]int{size, size + n}, size+n
	}
	header, err := json.Marshal(tensors)
	check(t, err)
	return string([]byte{byte(len(header)), byte(len(header) >> 8), 0, 0, 0, 0, 0, 0}) + string(header) + string(make([]byte, size))
}

// labels returns an example's tokens, and a 1 for each that is trained.
func labels(e language.Example) (ids, trained []int) {
	ids, trained = slices.Concat(e.Prompt, e.Answers[0]), make([]int, len(e.Prompt))
	for i := range e.Answers[0] {
		if trained = append(trained, 1); e.Given != nil && e.Given[i] {
			trained[len(trained)-1] = 0
		}
	}
	return ids, trained
}

func compareWithTRL(t *testing.T, model string, r reference) {
	for _, set := range r.Sets {
		var rows strings.Builder
		for _, row := range set.Rows {
			rows.WriteString(string(row) + "\n")
		}
		job := Job{Model: model, Data: write(t, "rows.jsonl", rows.String())}
		p, err := Open(t.Context(), job)
		check(t, err)
		for i, want := range set.Want {
			// The first token follows nothing, and those after the last reply lead to nothing.
			n := len(want.IDs)
			for want.Trained[0] = 0; want.Trained[n-1] == 0; {
				n--
			}
			if ids, trained := labels(p.rows[i]); !slices.Equal(ids, want.IDs[:n]) || !slices.Equal(trained, want.Trained[:n]) {
				t.Errorf("%s\n got %q\nwant %q\n got %v\nwant %v\n got %v\nwant %v", set.Rows[i],
					p.pretrained.Decode(ids), p.pretrained.Decode(want.IDs[:n]), ids, want.IDs[:n], trained, want.Trained[:n])
			}
		}
		if job.Reward = anyAnswer(); set.Want[0].Prompt != nil {
			p, err = Open(t.Context(), job)
			check(t, err)
			for i, want := range set.Want {
				if !slices.Equal(p.prompts[i].Tokens, want.Prompt) {
					t.Errorf("%s: the prompt is %v, not %v", set.Rows[i], p.prompts[i].Tokens, want.Prompt)
				}
			}
		}
	}
}

func TestTokensAndMasksEqualTRLs(t *testing.T) {
	for _, style := range []string{"smollm2", "llama3", "qwen", "mistral", "mistral-legacy", "mistral-no-space", "opt"} {
		r := readReference(t, "testdata/reference/"+style+".json")
		t.Run(style, func(t *testing.T) { compareWithTRL(t, styledModel(t, r, false), r) })
		t.Run(style+" with generation marked", func(t *testing.T) { compareWithTRL(t, styledModel(t, r, true), r) })
	}
}

func TestARealModelsTokensAndMasksEqualTRLs(t *testing.T) {
	path := os.Getenv("BASIN_TEST_CHAT")
	if path == "" {
		t.Skip("set BASIN_TEST_CHAT to the file from: scripts/chat_reference.py MODEL FILE")
	}
	r := readReference(t, path)
	compareWithTRL(t, r.Model, r)
}
