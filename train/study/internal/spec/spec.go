// Package spec parses study files. It keeps the line of everything that a
// later check against the catalog may have to complain about.
package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/catalog"
	"github.com/basinopt/basin/internal/search"
	"github.com/basinopt/basin/train/finetune"
	"github.com/basinopt/basin/train/study/internal/plan"
)

// MaxBytes is the size of the largest study file.
const MaxBytes = 1 << 20

// What tuning uses when the file does not say.
const defaultCandidates, defaultTuneTrials = 16, 3

const searchNeedsTuning = `search has no effect on a solver that is not tuned: add "tune: {candidates: 16, trials: 3}" to the study, or remove search`

// A File is a study file. Zero means that a key was left out.
type File struct {
	Title, Focus           string
	Problems               []Problem
	Solvers                []Solver
	Trials                 int
	Seed                   uint64
	Candidates, TuneTrials int
	TuneRepeats            int
	Steps, Evaluations     int
	Seconds                float64
	FocusLine              Line
	DataFolder             string // where relative paths start

	root *yaml.Node
}

// A Problem is a catalog problem with settings, or a file of data.
type Problem struct {
	Line               Line
	Name, Spec, Model  string
	Settings           string // for Data
	Data               datasets.File
	Prompt             string
	Words              []finetune.Word
	Steps, Evaluations int
	Seconds            float64
	Reach              string
	ReachLine          Line
	Search             map[string][]search.Range // by solver
	SearchLines        map[string]Lines
	Optional           bool // skip it if its data is not installed
}

// A Solver is a catalog solver with settings.
type Solver struct {
	Line        Line
	Name, Spec  string
	Untuned     bool
	Search      []search.Range
	SearchLines Lines
}

// versionLine matches a directive for YAML 1.2, which the parser refuses though it reads such files.
var versionLine = regexp.MustCompile(`(?m)^(%YAML[ \t]+)1\.2\b`)

// Parse reads a study file.
func Parse(content []byte) (*File, error) {
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("a study file holds at most %d bytes", MaxBytes)
	}
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	content = versionLine.ReplaceAll(content, []byte("${1}1.1"))
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty: a study needs at least problems and solvers")
	} else if err != nil {
		return nil, syntaxError(content, err)
	}
	if expandedSize(&document, map[*yaml.Node]int{}) > mostNodes {
		return nil, fmt.Errorf("with its aliases written out, the file would have over %d values", mostNodes)
	}
	for {
		if err := decoder.Decode(&second); errors.Is(err, io.EOF) {
			return parseFile(document.Content[0])
		} else if err != nil {
			return nil, syntaxError(content, err)
		} else if second.Content[0].Tag != "!!null" {
			return nil, Line(second.Line).Errorf("a second YAML document starts here; a file holds one study")
		}
	}
}

// syntaxError adds the likely cause, where it is something that is hard to see.
func syntaxError(content []byte, err error) error {
	for _, cause := range []struct{ text, advice string }{
		{"```", "remove the lines of ``` around the study"},
		{"\u00a0", "the file has no-break spaces, as text copied from a web page may: retype them"},
		{"\n\t", "indent with spaces: YAML does not allow tabs"},
	} {
		if bytes.Contains(content, []byte(cause.text)) {
			return fmt.Errorf("%w (%s)", err, cause.advice)
		}
	}
	return err
}

func parseFile(root *yaml.Node) (*File, error) {
	f := &File{Seed: 1, root: root}
	var all Problem // what the top level sets for every problem
	top := all.sharedKeys(keys{
		"version":     scalar("1, the only version this basin reads", func(s string) bool { return s == "1" }),
		"title":       text(&f.Title),
		"data-folder": text(&f.DataFolder),
		"focus":       located(&f.FocusLine, text(&f.Focus)),
		"problems":    list(f.addProblem),
		"solvers":     list(f.addSolver),
		"trials":      count(&f.Trials),
		"seed":        seed(&f.Seed),
		"tune":        f.readTune,
	})
	if err := top.read("a study", root); err != nil {
		return nil, err
	}
	if len(f.Problems) == 0 || len(f.Solvers) == 0 {
		return nil, Line(root.Line).Errorf("a study needs both problems and solvers, such as \"problems: [digits]\" and \"solvers: [powerhp, adam]\"")
	}
	f.Steps, f.Evaluations, f.Seconds = all.Steps, all.Evaluations, all.Seconds
	for i := range f.Problems {
		p := &f.Problems[i]
		if len(p.Search) > 0 && f.Candidates == 0 {
			return nil, p.Line.Errorf(searchNeedsTuning)
		}
		if p.Reach == "" {
			p.Reach, p.ReachLine = all.Reach, all.ReachLine
		}
	}
	for _, s := range f.Solvers {
		if len(s.Search) > 0 && (f.Candidates == 0 || s.Untuned) {
			return nil, s.SearchLines[s.Search[0].Name].Errorf(searchNeedsTuning)
		}
	}
	return f, nil
}

// Snapshot returns a file that means the same study wherever it is put.
func (f *File) Snapshot() ([]byte, error) {
	folder, err := filepath.Abs(f.DataFolder)
	if err != nil {
		return nil, err
	}
	var key, value yaml.Node
	key.SetString("data-folder")
	value.SetString(folder)
	root := yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{&key, &value}}
	for pair := range slices.Chunk(f.root.Content, 2) {
		if pair[0].Value != key.Value {
			root.Content = append(root.Content, pair...)
		}
	}
	return yaml.Marshal(&root)
}

func located(line *Line, read reader) reader {
	return func(key string, n *yaml.Node) error {
		*line = Line(n.Line)
		return read(key, n)
	}
}

// sharedKeys adds the keys that both the study and a single problem may have.
func (p *Problem) sharedKeys(k keys) keys {
	budget := func(read reader) reader {
		return func(key string, n *yaml.Node) error {
			if p.Steps+p.Evaluations > 0 || p.Seconds > 0 {
				return Line(n.Line).Errorf("give the budget in steps or in evaluations or in seconds, not both")
			}
			return read(key, n)
		}
	}
	k["steps"], k["evaluations"], k["seconds"] = budget(count(&p.Steps)), budget(count(&p.Evaluations)), budget(positive(&p.Seconds))
	k["reach"] = located(&p.ReachLine, text(&p.Reach))
	return k
}

func (f *File) readTune(key string, n *yaml.Node) error {
	tune := true
	if f.Candidates = defaultCandidates; n.Kind != yaml.ScalarNode {
		if err := (keys{"candidates": count(&f.Candidates), "trials": count(&f.TuneTrials), "repeats": count(&f.TuneRepeats)}).read(key, n); err != nil {
			return err
		}
	} else if boolean(&tune)(key, n) != nil {
		return Line(n.Line).Errorf("tune needs true, false, or sizes such as {candidates: 16, repeats: 12}, not %q", n.Value)
	}
	if !tune {
		f.Candidates = 0
	} else if f.TuneTrials == 0 && f.TuneRepeats == 0 {
		f.TuneTrials = defaultTuneTrials
	}
	return nil
}

func (f *File) addProblem(key string, n *yaml.Node) error {
	if len(f.Problems) == plan.MaxProblems {
		return Line(n.Line).Errorf("a study has at most %d problems: split it", plan.MaxProblems)
	}
	f.Problems = append(f.Problems, Problem{Line: Line(n.Line)})
	p := &f.Problems[len(f.Problems)-1]
	if n.Kind == yaml.ScalarNode {
		return text(&p.Spec)(key, n)
	}
	k := p.sharedKeys(keys{
		"problem": located(&p.Line, text(&p.Spec)), "name": text(&p.Name), "model": text(&p.Model), "optional": boolean(&p.Optional),
		"search": p.readSearch, "prompt": text(&p.Prompt), "words": p.readWords,
		"data": text(&p.Data.Path), "test": text(&p.Data.Test), "target": text(&p.Data.Target), "task": text(&p.Data.Task),
		"ignore": texts(&p.Data.Ignore), "keep": texts(&p.Data.Keep), "settings": text(&p.Settings),
		"encoding": text(&p.Data.Encoding), "header": yesOrNo(&p.Data.Header), "decimal": text(&p.Data.Decimal),
		"separator": text(&p.Data.Separator), "missing": texts(&p.Data.Missing), "categories": texts(&p.Data.Categories), "all-rows": boolean(&p.Data.AllRows),
		"split-copies": boolean(&p.Data.SplitCopies),
	})
	if err := k.read("a problem", n); err != nil {
		return err
	}
	d := p.Data
	switch {
	case catalog.TakesText(p.Spec) && d.Path != "" && p.Settings == "":
	case (p.Spec == "") == (d.Path == ""):
		return p.Line.Errorf("a problem needs either \"problem: NAME\" or \"data: FILE\"")
	case d.Path == "" && (p.Settings+d.Test+d.Target+d.Task+d.Encoding+d.Header+d.Decimal+d.Separator != "" || len(d.Ignore)+len(d.Keep)+len(d.Missing)+len(d.Categories) > 0 || d.AllRows || d.SplitCopies):
		return p.Line.Errorf("target, settings, test, task, ignore, keep, header and the like describe a data file, and this problem has none; for a result to aim at, use reach")
	}
	return nil
}

func (p *Problem) readWords(_ string, n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return Line(n.Line).Errorf("words needs a word for each class, such as {negative: terrible, positive: great}")
	}
	return eachPair(n, func(class, word *yaml.Node) error {
		p.Words = append(p.Words, finetune.Word{Class: class.Value})
		return text(&p.Words[len(p.Words)-1].Text)("a word", word)
	})
}

func (f *File) addSolver(key string, n *yaml.Node) error {
	if len(f.Solvers) == plan.MaxSolvers {
		return Line(n.Line).Errorf("a study has at most %d solvers: split it", plan.MaxSolvers)
	}
	f.Solvers = append(f.Solvers, Solver{Line: Line(n.Line), SearchLines: Lines{}})
	s := &f.Solvers[len(f.Solvers)-1]
	if n.Kind == yaml.ScalarNode {
		return text(&s.Spec)(key, n)
	}
	tune := true
	k := keys{"solver": located(&s.Line, text(&s.Spec)), "name": text(&s.Name), "tune": boolean(&tune), "search": ranges(&s.Search, s.SearchLines)}
	if err := k.read("a solver", n); err != nil {
		return err
	}
	if s.Untuned = !tune; s.Spec == "" {
		return s.Line.Errorf("a solver needs \"solver: NAME\"")
	}
	return nil
}
