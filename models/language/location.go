package language

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/language/internal/hub"
)

// A Location says where a model's files are.
type Location struct {
	// Name is as [Open] takes it.
	Name string
	// Base, if set, is the model under an adapter, in place of the one that the adapter names.
	Base string
	// Checksum, if set, is the one that the model under an adapter must have.
	Checksum string
	// Plain ignores any adapter that lies in a whole model's folder.
	Plain bool
	// Device is the GPU that the model will run on, and must fit in. The default is the CPU.
	Device *graph.Device
	// Progress, if set, is told how far each download is.
	Progress func(file string, done, total int64)
	// Notify, if set, is told why a download waits, and what an export may lack.
	Notify func(notice string)
}

// Open is as the function [Open].
func (l Location) Open(ctx context.Context, tuning Tuning) (*Pretrained, error) {
	return l.open(ctx, tuning, true)
}

func (l Location) open(ctx context.Context, tuning Tuning, inMemory bool) (*Pretrained, error) {
	p, kind := &Pretrained{Tuning: tuning, files: files{}}, "model"
	if err := p.use(l.Device); err != nil {
		return nil, err
	}
	from, err := l.locate(l.Name)
	var adapter bool
	if err == nil && !l.Plain {
		adapter, err = isAdapter(ctx, from)
	}
	switch {
	case err != nil:
	case adapter:
		kind, err = "adapter", l.openAdapter(ctx, p, from, inMemory)
	case l.Base != "":
		err = errors.New("it is no adapter, so it takes no other model under it")
	default:
		err = p.open(ctx, from, nil, inMemory)
	}
	if err != nil {
		return nil, fmt.Errorf("the %s %s: %w", kind, l.Name, err)
	}
	return p, nil
}

// isAdapter costs a model on the hub no request.
func isAdapter(ctx context.Context, from source) (bool, error) {
	if _, local := from.(folder); local || from.Has(adapterConfigFile) && !from.Has(configFile) {
		return from.Has(adapterConfigFile), nil
	}
	_, err := from.File(ctx, configFile)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := from.File(ctx, adapterConfigFile); err == nil {
			return true, nil
		}
	}
	return false, err
}

func (l Location) openAdapter(ctx context.Context, p *Pretrained, from source, inMemory bool) (err error) {
	own := files{}
	if p.start, err = fetchAdapter(ctx, from, own); err != nil {
		return err
	}
	weights, err := hub.Checksum(p.start.path)
	if err != nil {
		return err
	}
	p.Adapter, p.AdapterChecksum = from.String(), fmt.Sprintf("%x", sha256.Sum256(append(own[adapterConfigFile], weights...)))
	delete(own, adapterConfigFile)
	if p.Unfetched, err = own.fetchOptional(ctx, from, adapterFile, TextFiles()); err != nil {
		return err
	}
	base, err := l.base(from, p.start.config)
	if err != nil {
		return err
	}
	if from, err = l.locate(base); err != nil {
		return fmt.Errorf("its model %s: %w; if it has moved, say where it is", base, err)
	}
	if err = p.open(ctx, from, own, inMemory); err != nil {
		return fmt.Errorf("with the model %s: %w", base, err)
	} else if l.Checksum != "" && p.Checksum != l.Checksum {
		return fmt.Errorf("the files of %s are not those that it was trained on", base)
	}
	return nil
}

// base returns the name of the model under an adapter. As in transformers, one in the same folder comes first.
func (l Location) base(from source, c *peftConfig) (string, error) {
	switch {
	case l.Base != "":
		return l.Base, nil
	case l.Checksum == "" && from.Has(configFile) && from.Has(weightsFile, indexFile):
		return from.String(), nil
	case c.Base == "":
		return "", fmt.Errorf("%s has no base_model_name_or_path, so say where its model is", adapterConfigFile)
	case c.Revision != "" && !folder(c.Base).Has(configFile):
		return c.Base + "@" + c.Revision, nil
	}
	return c.Base, nil
}

// open reads a model's files, cheapest first. adapters has those of an adapter's folder, which take the place of its own.
func (p *Pretrained) open(ctx context.Context, from source, adapters files, inMemory bool) (err error) {
	if p.folder, err = p.files.fetch(ctx, from, configFile); err != nil {
		return err
	}
	if p.architecture, err = parseConfig(p.files[configFile]); err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	if err := p.settle(); err != nil {
		return err
	}
	if inMemory {
		if err := p.CheckMemory(Load{}); err != nil {
			return err
		}
	}
	if err := p.files.fetchTokenizer(ctx, from); err != nil {
		return err
	}
	sum := sha256.New()
	for _, name := range []string{configFile, tokenizerFile, vocabularyFile, mergesFile} {
		sum.Write(p.files[name])
	}
	if err := p.fetchText(ctx, from, adapters); err != nil {
		return err
	}
	if err := p.parseText(); err != nil {
		return err
	}
	shards, err := fetchWeights(ctx, from)
	if err != nil {
		return err
	}
	if err := p.checkWeights(); err != nil {
		return err
	}
	for _, shard := range shards {
		part, err := hub.Checksum(shard)
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		sum.Write([]byte(part))
	}
	p.Name, p.Checksum, p.frozen = from.String(), fmt.Sprintf("%x", sum.Sum(nil)), sync.OnceValues(p.readWeights)
	return nil
}

// settle checks the tuning against the model and any adapter, and fills in its defaults.
func (p *Pretrained) settle() (err error) {
	if p.start != nil {
		if err := p.start.read(p.architecture); err != nil {
			return err
		}
		p.Tuning = p.start.complete(p.Tuning, p.architecture)
	}
	if p.Tuning, err = p.Tuning.settle(p.architecture); err != nil || p.start == nil {
		return err
	}
	return p.start.fits(p)
}

// fetchText adds the optional files. An adapter's tokenizer replaces the model's as a whole, with its template.
func (p *Pretrained) fetchText(ctx context.Context, from source, adapters files) error {
	wanted := optionalFiles()
	if adapters[tokenizerFile] != nil || adapters[vocabularyFile] != nil && adapters[mergesFile] != nil {
		wanted, p.files = []string{generationFile}, files{configFile: p.files[configFile]}
	}
	wanted = slices.DeleteFunc(wanted, func(name string) bool { return adapters[name] != nil })
	unfetched, err := p.files.fetchOptional(ctx, from, weightsFile, wanted)
	maps.Copy(p.files, adapters)
	p.Unfetched = append(p.Unfetched, unfetched...)
	if err != nil {
		return err
	}
	return p.nameTokenizer()
}

// nameTokenizer gives the tokenizer's settings the class that transformers would infer from config.json.
// An adapter's folder has no such file, and peft opens any tokenizer that it finds there.
func (p *Pretrained) nameTokenizer() error {
	const key = "tokenizer_class"
	var s settings
	if json.Unmarshal(p.files[settingsFile], &s) != nil || s[key] != nil || p.tokenizerClass == "" {
		return nil //nolint:nilerr // The file is optional, and parseText reports damage.
	}
	return p.files.edit(settingsFile, func(s settings) { s[key] = strconv.AppendQuote(nil, p.tokenizerClass) })
}
