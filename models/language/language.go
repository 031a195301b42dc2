// Package language builds pretrained language models of the GPT-2, OPT, Llama and Qwen families as ordinary Gorgonia graphs.
//
// [Open] finds a model in a folder or on the Hugging Face hub. Each [Model] made from it has adapters of its own over
// the same frozen weights, and builds graphs for package train. Package train/finetune does all that from a file of text.
package language

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/internal/expr"
)

// Tuning says what is trained. Its zero value is the usual: adapters of rank 8 on the query and value projections.
type Tuning struct {
	// AllWeights trains the model itself, with no adapters.
	AllWeights bool `json:"all_weights,omitempty"`
	// Rank is that of each adapter, which adds Alpha/Rank · B·A to a frozen matrix. The defaults are 8, and twice the rank.
	Rank  int     `json:"rank,omitempty"`
	Alpha float64 `json:"alpha,omitempty"`
	// Projections get adapters in each block: any of query, key, value, output, gate (Llama and Qwen), up and down.
	Projections []string `json:"projections,omitempty"`
	// Blocks, unless it is 0, gives adapters to that many of the top blocks only. No gradient passes through the others.
	// It may be [TopBlock].
	Blocks int `json:"blocks,omitempty"`
	// BFloat16 holds the frozen matrices in half the memory, and rounds what they are multiplied by.
	BFloat16 bool `json:"bfloat16,omitempty"`
	// Int8 holds them in 27% of the memory, as 8-bit integers with scales.
	Int8 bool `json:"int8,omitempty"`
}

// TopBlock is the value for Tuning.Blocks that suits a zeroth-order solver, whose probes then share all the other blocks.
// It stands for the last block, with up and down among the default Projections, or for the blocks of the adapter that was opened.
const TopBlock = -1

// settle checks t and fills in its defaults.
func (t Tuning) settle(a *architecture) (Tuning, error) {
	if t.AllWeights {
		if t.Rank != 0 || t.Alpha != 0 || t.Projections != nil || t.Blocks != 0 || t.BFloat16 || t.Int8 {
			return t, errors.New("tuning all weights leaves nothing frozen, so it takes no settings of adapters and no lower precision")
		}
		return t, nil
	}
	if t.Blocks == TopBlock {
		if t.Blocks = 1; len(t.Projections) == 0 {
			t.Projections = []string{expr.Query, expr.Value, expr.Up, expr.Down}
		}
	}
	if t.Blocks < 0 || t.Blocks > a.blocks {
		return t, fmt.Errorf("it has %d blocks, so the top %d cannot get adapters", a.blocks, t.Blocks)
	}
	t.Blocks %= a.blocks // all of them have one spelling
	if t.BFloat16 && t.Int8 {
		return t, errors.New("the frozen weights are in bfloat16 or in int8, not both")
	}
	if len(t.Projections) == 0 {
		t.Projections = []string{expr.Query, expr.Value}
	}
	known := slices.DeleteFunc(projectionNames(), func(role string) bool { return a.modules[role] == "" })
	for _, role := range t.Projections {
		if !slices.Contains(known, role) {
			return t, fmt.Errorf("it has no projection %q; choose from %s", role, strings.Join(known, ", "))
		}
	}
	asked := t.Projections
	t.Projections = slices.DeleteFunc(known, func(role string) bool { return !slices.Contains(asked, role) })
	t.Rank = cmp.Or(t.Rank, min(8, a.width))
	if t.Alpha = cmp.Or(t.Alpha, 2*float64(t.Rank)); t.Rank > 0 && (!(t.Alpha > 0) || math.IsInf(t.Alpha, 0)) {
		return t, fmt.Errorf("alpha must be a number above 0, not %v", t.Alpha)
	}
	return t, within("the rank", t.Rank, a.width)
}

// A Pretrained is a model's files, checked, with its tokenizer. It is safe for concurrent use.
type Pretrained struct {
	// Name finds the same files again: a folder's absolute path, or a name on the hub with its commit.
	Name string
	// Checksum is a SHA-256 over the configuration, the tokenizer and the weights.
	Checksum string
	// Adapter and AdapterChecksum are the same for the adapter that was opened in place of the model, if one was.
	Adapter, AdapterChecksum string
	// Tuning has its defaults filled in.
	Tuning Tuning
	// Unfetched names the optional files, such as a chat template, that the cache lacks and the hub could not be asked for.
	Unfetched []string

	*architecture
	tokens
	files     files
	folder    string
	frozen    func() (map[string]gorgonia.Value, error)
	start     *savedAdapter   // nil without an Adapter
	workspace graph.Workspace // for the activations of all its graphs
	gpu
}

// Open finds a model, which name gives as a folder or as a name on the hub, such as distilbert/distilgpt2.
//
// It may also be an adapter in PEFT's format, such as [Model.Save] writes. The result is then the model that the adapter
// names, and each [Model] starts from the adapter, which also gives tuning its defaults.
//
// A name may end in @revision. Its files go to Hugging Face's own cache, as HF_HOME and the like direct, and what is there
// needs no network. progress may be nil, or is told of each download.
// A model that is not implemented or cannot fit in memory is refused before its weights are fetched.
func Open(ctx context.Context, name string, tuning Tuning, progress func(file string, done, total int64)) (*Pretrained, error) {
	return Location{Name: name, Progress: progress}.Open(ctx, tuning)
}

// Context returns the most tokens that the model takes.
func (p *Pretrained) Context() int { return p.context }
