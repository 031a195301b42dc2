package language

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/basinopt/basin/models/internal/safetensors"
	"github.com/basinopt/basin/models/language/internal/hub"
)

// The files of a model, as transformers names them.
const (
	configFile        = "config.json"
	tokenizerFile     = "tokenizer.json"
	vocabularyFile    = "vocab.json" // with mergesFile, where there is no tokenizerFile
	mergesFile        = "merges.txt"
	settingsFile      = "tokenizer_config.json"
	specialTokensFile = "special_tokens_map.json"
	addedTokensFile   = "added_tokens.json"
	templateFile      = "chat_template.jinja"
	generationFile    = "generation_config.json"
	weightsFile       = "model.safetensors"
	indexFile         = weightsFile + ".index.json"

	adapterFile       = "adapter_model.safetensors"
	adapterConfigFile = "adapter_config.json"
)

// optionalFiles lists those that a model may lack. They do not count in its checksum.
func optionalFiles() []string {
	return []string{settingsFile, specialTokensFile, addedTokensFile, templateFile, generationFile}
}

// TextFiles names the files of a tokenizer, a chat template and generation settings. [Model.Save] writes those that a model has.
func TextFiles() []string {
	return append([]string{tokenizerFile, vocabularyFile, mergesFile}, optionalFiles()...)
}

// IsFolder reports whether a folder has the configuration of a model or of an adapter.
func IsFolder(dir string) bool { return folder(dir).Has(configFile, adapterConfigFile) }

// A source has a model's files.
type source interface {
	// File returns the path of the first that it has. If there is none, the error matches fs.ErrNotExist.
	File(ctx context.Context, names ...string) (string, error)
	// Has reports whether any of the files is on this machine.
	Has(names ...string) bool
	// String returns a name that finds the same files again.
	String() string
}

func (l Location) locate(name string) (source, error) {
	switch info, err := os.Stat(name); {
	case err == nil && info.IsDir():
		whole, err := filepath.Abs(name)
		return folder(whole), err
	case err == nil:
		return nil, errors.New("it is a file; give the folder that has config.json, tokenizer.json and model.safetensors")
	case !hub.IsName(name):
		return nil, errors.New("there is no such folder, and it is not a name on the hub, such as distilbert/distilgpt2")
	}
	client, err := hub.FromEnvironment()
	if err != nil {
		return nil, err
	}
	client.Progress, client.Notify = l.Progress, l.Notify
	return client.Repository(name, weightsFile, indexFile, adapterFile)
}

type folder string

func (f folder) File(_ context.Context, names ...string) (string, error) {
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(string(f), name)); !errors.Is(err, fs.ErrNotExist) {
			return filepath.Join(string(f), name), err
		}
	}
	return "", fmt.Errorf("%s: %w", names[0], fs.ErrNotExist)
}

func (f folder) Has(names ...string) bool {
	_, err := f.File(context.Background(), names...)
	return err == nil
}

func (f folder) String() string { return string(f) }

// files has the content of a model's small files, by name. One that the model lacks is nil.
type files map[string][]byte

// fetch adds the named files, and returns their folder.
func (f files) fetch(ctx context.Context, from source, names ...string) (dir string, err error) {
	for _, name := range names {
		path, err := from.File(ctx, name)
		if err != nil {
			return "", err
		}
		if f[name], err = os.ReadFile(path); err != nil {
			delete(f, name)
			return "", fmt.Errorf("%s cannot be read: %v", name, err) //nolint:errorlint // A broken link is not an absent file.
		}
		dir = filepath.Dir(path)
	}
	return dir, nil
}

func (f files) fetchTokenizer(ctx context.Context, from source) (err error) {
	if _, err = f.fetch(ctx, from, tokenizerFile); errors.Is(err, fs.ErrNotExist) {
		if _, err = f.fetch(ctx, from, vocabularyFile, mergesFile); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("it has neither %s nor %s and %s; a tokenizer's save_pretrained in transformers writes the first", tokenizerFile, vocabularyFile, mergesFile)
		}
	}
	return err
}

// fetchOptional adds those of the named files that there are.
// It returns those that the hub could not be asked for, which is no error if the file of the weights is cached.
func (f files) fetchOptional(ctx context.Context, from source, weights string, names []string) (unfetched []string, err error) {
	repository, _ := from.(*hub.Repository)
	cached := repository != nil && repository.Has(weights, weights+".index.json")
	if cached {
		from = repository.Briefly()
	}
	for _, name := range names {
		switch _, err := f.fetch(ctx, from, name); {
		case err == nil || errors.Is(err, fs.ErrNotExist):
		case cached && ctx.Err() == nil:
			unfetched = append(unfetched, name)
		default:
			return nil, err
		}
	}
	return unfetched, nil
}

// fetchWeights returns the paths of the file, or of all the shards.
func fetchWeights(ctx context.Context, from source) (paths []string, err error) {
	path, err := from.File(ctx, weightsFile, indexFile)
	if errors.Is(err, fs.ErrNotExist) {
		advice := "save_pretrained in transformers writes them from other formats"
		if repository, ok := from.(*hub.Repository); ok {
			advice = fmt.Sprintf("if it has only pytorch_model.bin, as OPT does, look on the hub for a pull request that adds safetensors, "+
				"and name it as in %s@refs/pr/NUMBER; otherwise %s", repository.Name, advice)
		}
		return nil, fmt.Errorf("it has neither %s nor an index of shards; %s", weightsFile, advice)
	} else if err != nil || filepath.Base(path) == weightsFile {
		return []string{path}, err
	}
	shards, err := safetensors.Shards(path)
	for _, shard := range shards {
		if path, err = from.File(ctx, shard); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, err
}
