package language

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/models/internal/safetensors"
)

// Save writes what was trained to a folder, with the tokenizer, chat template and generation settings: adapters in PEFT's
// format or, with all weights, a model that transformers reads. [Open] reads both.
// It returns the name of the file that has the numbers.
func (m *Model) Save(dir string) (file string, err error) {
	if err := cmp.Or(m.CheckDestination(dir), os.MkdirAll(dir, 0o777)); err != nil {
		return "", err
	}
	if m.Tuning.AllWeights {
		return weightsFile, m.saveWeights(dir)
	}
	return adapterFile, m.saveAdapters(dir)
}

// CheckDestination refuses to have the folder of the pretrained model or of the starting adapter written to.
func (p *Pretrained) CheckDestination(dir string) error {
	is := func(other string) bool {
		ours, err := os.Stat(other)
		theirs, theirErr := os.Stat(dir)
		return err == nil && theirErr == nil && os.SameFile(ours, theirs)
	}
	if is(p.folder) {
		return errors.New(dir + " holds the pretrained model; save to another folder")
	} else if p.start != nil && is(filepath.Dir(p.start.path)) {
		return errors.New(dir + " holds the adapter that training starts from; save to another folder")
	}
	return nil
}

// saveWeights writes a folder that Open and transformers read.
func (m *Model) saveWeights(dir string) error {
	parts, sources := map[string][][]float32{}, map[string]safetensors.Source{}
	for _, w := range m.weights() {
		parts[w.stored] = append(parts[w.stored], m.elements(w.name))
		all, run, at := parts[w.stored], w.shape[len(w.shape)-1], 0
		sources[w.stored] = safetensors.NewSource(w.storedShape(), func(piece []float32) {
			for len(piece) > 0 {
				n := copy(piece, all[at/run%w.parts][at/run/w.parts*run:][at%run:run])
				at, piece = at+n, piece[n:]
			}
		})
	}
	if err := writeTensors(filepath.Join(dir, weightsFile), sources); err != nil {
		return err
	}
	return m.saveDescription(dir, "float32") // or transformers would round the tuned weights to the type of the old ones
}

func writeTensors(path string, sources map[string]safetensors.Source) error {
	return replace.Stream(path, func(w io.Writer) error { return safetensors.Write(w, sources, map[string]string{"format": "pt"}) })
}

// saveDescription writes the small files of a whole model. dtype is empty if the weights' type is as it was.
func (p *Pretrained) saveDescription(dir, dtype string) error {
	all := maps.Clone(p.files)
	err := all.edit(configFile, func(s settings) {
		delete(s, "auto_map") // the code that it names stays behind
		if s["tie_word_embeddings"] = strconv.AppendBool(nil, p.tied); dtype != "" {
			delete(s, "torch_dtype")
			s["dtype"] = strconv.AppendQuote(nil, dtype)
		}
	})
	if err = cmp.Or(err, p.listStops(all)); err != nil {
		return err
	}
	return all.save(dir)
}

// listStops has transformers end an answer where basin does. It reads one file's list, and basin also the tokenizer's and the template's.
func (p *Pretrained) listStops(all files) error {
	var generation struct {
		End tokenIDs `json:"eos_token_id"`
	}
	if all[generationFile] == nil {
		generation.End = p.end
	}
	err := all.decode(generationFile, &generation)
	if err != nil || !slices.ContainsFunc(p.Stops(), func(id int) bool { return !slices.Contains(generation.End, id) }) {
		return err
	}
	list, err := json.Marshal(p.Stops())
	return cmp.Or(err, all.edit(generationFile, func(s settings) { s["eos_token_id"] = list }))
}

// saveText writes the small files that go with an adapter.
func (p *Pretrained) saveText(dir string) error {
	all := maps.Clone(p.files)
	delete(all, configFile)
	return all.save(dir)
}

func (f files) save(dir string) error {
	for name, content := range f {
		if err := replace.File(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return nil
}

// settings are the entries of a JSON file, unread.
type settings map[string]json.RawMessage

// edit changes a JSON file, or makes it.
func (f files) edit(name string, change func(settings)) (err error) {
	s := settings{}
	if f[name] != nil {
		if err := decode(f[name], &s); err != nil || s == nil {
			return fmt.Errorf("%s is damaged", name)
		}
	}
	change(s)
	f[name], err = json.MarshalIndent(s, "", "  ")
	return err
}
