package study

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/finetune"
	"github.com/basinopt/basin/train/study/internal/decode"
	"github.com/basinopt/basin/train/study/internal/plan"
)

// defaultCandidates is for a file that asks for tuning and gives no number.
const defaultCandidates = 16

const searchNeedsTuning = `search has no effect on a solver that is not tuned: add "tune: {candidates: 16, trials: 3}" to the study, or remove search`

// A studyFile is a study as it was read, with the line of everything that a later check may complain about.
type studyFile struct {
	*Study
	dataFolder string // where relative paths start
	root       *yaml.Node
}

func parseFile(content []byte) (*studyFile, error) {
	root, err := decode.Document(content)
	if err != nil {
		return nil, err
	}
	f := &studyFile{Study: &Study{Seed: 1}, root: root}
	var all Problem // what the top level sets for every problem
	top := all.sharedKeys(decode.Keys{
		"version":     decode.Scalar("1, the only version this basin reads", func(s string) bool { return s == "1" }),
		"title":       decode.Text(&f.Title),
		"data-folder": decode.Text(&f.dataFolder),
		"focus":       decode.Located(&f.focusLine, decode.Text(&f.Focus)),
		"problems":    decode.List(f.addProblem),
		"solvers":     decode.List(f.addSolver),
		"trials":      decode.Count(&f.Trials),
		"seed":        decode.Seed(&f.Seed),
		"tune":        f.readTune,
	})
	if err := top.Read("a study", root); err != nil {
		return nil, err
	}
	if len(f.Problems) == 0 || len(f.Solvers) == 0 {
		return nil, decode.Line(root.Line).Errorf("a study needs both problems and solvers, such as \"problems: [digits]\" and \"solvers: [powerhp, adam]\"")
	}
	f.Steps, f.Evaluations, f.Seconds = all.Steps, all.Evaluations, all.Seconds
	for i := range f.Problems {
		p := &f.Problems[i]
		if len(p.Search) > 0 && f.Tune.Candidates == 0 {
			return nil, p.line.Errorf(searchNeedsTuning)
		}
		if p.Reach == "" {
			p.Reach, p.reachLine = all.Reach, all.reachLine
		}
	}
	for _, s := range f.Solvers {
		if len(s.Search) > 0 && (f.Tune.Candidates == 0 || s.Untuned) {
			return nil, s.searchLines[s.Search[0].Name].Errorf(searchNeedsTuning)
		}
	}
	return f, nil
}

// snapshot returns a file that means the same study wherever it is put.
func (f *studyFile) snapshot() ([]byte, error) {
	folder, err := filepath.Abs(f.dataFolder)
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

// sharedKeys adds the keys that both the study and a single problem may have.
func (p *Problem) sharedKeys(k decode.Keys) decode.Keys {
	budget := func(read decode.Reader) decode.Reader {
		return func(key string, n *yaml.Node) error {
			if p.Steps+p.Evaluations > 0 || p.Seconds > 0 {
				return decode.Line(n.Line).Errorf("give the budget in steps or in evaluations or in seconds, not both")
			}
			return read(key, n)
		}
	}
	k["steps"], k["evaluations"], k["seconds"] = budget(decode.Count(&p.Steps)), budget(decode.Count(&p.Evaluations)), budget(decode.Positive(&p.Seconds))
	k["reach"] = decode.Located(&p.reachLine, decode.Text(&p.Reach))
	return k
}

func (f *studyFile) readTune(key string, n *yaml.Node) error {
	tune := true
	if f.Tune.Candidates = defaultCandidates; n.Kind != yaml.ScalarNode {
		if err := (decode.Keys{"candidates": decode.Count(&f.Tune.Candidates), "trials": decode.Count(&f.Tune.Trials), "repeats": decode.Count(&f.TuneRepeats)}).Read(key, n); err != nil {
			return err
		}
	} else if decode.Bool(&tune)(key, n) != nil {
		return decode.Line(n.Line).Errorf("tune needs true, false, or sizes such as {candidates: 16, repeats: 12}, not %q", n.Value)
	}
	if !tune {
		f.Tune.Candidates = 0
	} else if f.Tune.Trials == 0 && f.TuneRepeats == 0 {
		f.Tune.Trials = defaultTuneTrials
	}
	return nil
}

func (f *studyFile) addProblem(key string, n *yaml.Node) error {
	if len(f.Problems) == plan.MaxProblems {
		return decode.Line(n.Line).Errorf("a study has at most %d problems: split it", plan.MaxProblems)
	}
	f.Problems = append(f.Problems, Problem{Search: map[string][]Range{}, line: decode.Line(n.Line)})
	p := &f.Problems[len(f.Problems)-1]
	if n.Kind == yaml.ScalarNode {
		return decode.Text(&p.Spec)(key, n)
	}
	var settings string
	k := p.sharedKeys(decode.Keys{
		"problem": decode.Located(&p.line, decode.Text(&p.Spec)), "name": decode.Text(&p.Name), "model": decode.Text(&p.Model), "optional": decode.Bool(&p.Optional),
		"search": p.readSearch, "prompt": decode.Text(&p.Prompt), "words": p.readWords, "rendered": decode.Bool(&p.Rendered),
		"data": decode.Text(&p.Data.Path), "test": decode.Text(&p.Data.Test), "target": decode.Text(&p.Data.Target), "task": decode.Text(&p.Data.Task),
		"ignore": decode.Texts(&p.Data.Ignore), "keep": decode.Texts(&p.Data.Keep), "settings": decode.Text(&settings),
		"encoding": decode.Text(&p.Data.Encoding), "header": decode.YesOrNo(&p.Data.Header), "decimal": decode.Text(&p.Data.Decimal),
		"separator": decode.Text(&p.Data.Separator), "missing": decode.Texts(&p.Data.Missing), "categories": decode.Texts(&p.Data.Categories), "all-rows": decode.Bool(&p.Data.AllRows),
		"split-copies": decode.Bool(&p.Data.SplitCopies),
	})
	if err := k.Read("a problem", n); err != nil {
		return err
	}
	d := p.Data
	switch {
	case catalog.TakesText(p.Spec) && d.Path != "" && settings == "":
	case (p.Spec == "") == (d.Path == ""):
		return p.line.Errorf("a problem needs either \"problem: NAME\" or \"data: FILE\"")
	case d.Path == "" && (settings != "" || !reflect.DeepEqual(d, datasets.File{})):
		return p.line.Errorf("target, settings, test, task, ignore, keep, header and the like describe a data file, and this problem has none; for a result to aim at, use reach")
	}
	p.Spec = cmp.Or(p.Spec, settings)
	return nil
}

func (p *Problem) readWords(_ string, n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return decode.Line(n.Line).Errorf("words needs a word for each class, such as {negative: terrible, positive: great}")
	}
	return decode.EachPair(n, func(class, word *yaml.Node) error {
		p.Words = append(p.Words, finetune.Word{Class: class.Value})
		return decode.Text(&p.Words[len(p.Words)-1].Text)("a word", word)
	})
}

func (f *studyFile) addSolver(key string, n *yaml.Node) error {
	if len(f.Solvers) == plan.MaxSolvers {
		return decode.Line(n.Line).Errorf("a study has at most %d solvers: split it", plan.MaxSolvers)
	}
	f.Solvers = append(f.Solvers, Solver{line: decode.Line(n.Line), searchLines: rangeLines{}})
	s := &f.Solvers[len(f.Solvers)-1]
	if n.Kind == yaml.ScalarNode {
		return decode.Text(&s.Spec)(key, n)
	}
	tune := true
	k := decode.Keys{"solver": decode.Located(&s.line, decode.Text(&s.Spec)), "name": decode.Text(&s.Name), "tune": decode.Bool(&tune), "search": ranges(&s.Search, s.searchLines)}
	if err := k.Read("a solver", n); err != nil {
		return err
	}
	if s.Untuned = !tune; s.Spec == "" {
		return s.line.Errorf("a solver needs \"solver: NAME\"")
	}
	return nil
}
