package study

import (
	"cmp"
	"maps"
	"slices"

	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/study/internal/plan"
)

// adopt spells each problem and solver as the folder did when it first met it. Trials are kept under a hash of
// that spelling, which lacks any setting that basin has gained since.
func (p *prepared) adopt(earlier *plan.Plan) {
	known := slices.AppendSeq(earlier.OtherKeys, maps.Keys(earlier.Keys()))
	slices.Sort(known)
	keys, streams := byBrief(known), byBrief(earlier.Streams)
	for i := range p.Problems {
		problem := &p.Problems[i]
		for _, key := range append(slices.Clone(p.methods[i][0][0].source.Formerly), problem.Key) {
			problem.Key = cmp.Or(keys[catalog.Brief(key)], problem.Key)
		}
		for j, solver := range p.solvers {
			cell := &problem.Cells[j]
			if parsed, err := catalog.ParseSolver(solver.Spec); err == nil && solver.Name == "" {
				cell.Stream = cmp.Or(streams[catalog.Brief(parsed.Canonical())], cell.Stream)
			}
			for k, candidate := range cell.Candidates {
				cell.Candidates[k].Key = cmp.Or(keys[catalog.Brief(candidate.Key)], candidate.Key)
			}
		}
	}
	present := p.Keys()
	p.OtherKeys, p.Streams = slices.DeleteFunc(known, func(key string) bool { return present[key] }), earlier.Streams
}

func byBrief(spellings []string) map[string]string {
	found := map[string]string{}
	for _, text := range spellings {
		found[catalog.Brief(text)] = text
	}
	return found
}
