package finetune

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/basinopt/basin/models/language"
)

// migrate gives a summary of version 1 the keys that it lacks.
func (s *summary) migrate() {
	if s.Version == 1 {
		s.Kind, s.Spaced, s.FirstTokens = prompted, true, true
	}
}

func rulesFor(e *encoder) (rules, error) {
	if !e.FirstTokens {
		return e, nil
	}
	t, err := e.FirstTokenizer()
	return firstRules{e, t}, err
}

// begun reports whether a problem is that of one of the job's earlier runs.
func (job *Job) begun(p *Problem) bool {
	return slices.ContainsFunc(job.Earlier, func(text string) bool { return strings.Contains(text, p.Identity) })
}

// asBegun returns the problem as the releases that wrote version 1 made it, if one of those began a run of it, and else nil.
// They set a fifth of the rows aside for each purpose, and gave all rows the same weight in the loss.
func (job *Job) asBegun(ctx context.Context, pretrained *language.Pretrained, read []*sheet) *Problem {
	if len(job.Earlier) == 0 || job.Prompt == "" || job.Rendered || job.Reward != nil {
		return nil
	}
	quiet := func(string) {}
	l := layout{Kind: prompted, Prompt: job.Prompt, Words: job.Words, Target: cmp.Or(job.Data.Target, "-1")}
	var sheets []*sheet
	for _, s := range read {
		s = &sheet{Text: s.WithoutLists(), path: s.path}
		target, err := s.find(l.Target)
		if l.Target = target.name; err != nil || s.arrange(l, true, quiet) != nil {
			return nil
		}
		sheets = append(sheets, s)
	}
	p := &Problem{pretrained: pretrained, meanOverRows: true, shares: [2]int{5, 5}}
	p.summary = summary{layout: l, MaxLength: cmp.Or(job.MaxLength, min(512, pretrained.Context())), Spaced: true, FirstTokens: true}
	if p.encode(ctx, sheets, quiet) != nil || !job.begun(p) {
		return nil
	}
	job.Notify("This run keeps the tokens and the split with which an earlier release began it; a new run would make them otherwise, and better.")
	return p
}

// firstRules put a space after any prompt that does not end a line, and cut a long row from its very start.
type firstRules struct {
	e *encoder
	*language.FirstTokenizer
}

func (f firstRules) joined(prompt, answer []language.Part) ([]int, error) {
	head, _ := trimSpace(prompt)
	if f.wantsSpace(head) && !beginsWithSpace(textOf(answer)) {
		head = append(head, language.Part{Text: " "})
	}
	return f.Encode(append(head, answer...)...)
}

func (firstRules) wantsSpace(head []language.Part) bool {
	return len(head) > 0 && !strings.HasSuffix(head[len(head)-1].Text, "\n")
}

func (f firstRules) shorten(ids []int, most int) []int {
	if len(ids) <= most {
		return ids
	}
	f.e.cut++
	kept := max(0, min(len(f.Prefix), most-1))
	return slices.Concat(ids[:kept], ids[len(ids)-most+kept:])
}

func (f firstRules) prompt(r record) (Prompt, error) {
	head, _ := trimSpace(r.prompt)
	ids, err := f.Encode(head...)
	p := Prompt{Tokens: f.shorten(ids, f.e.promptRoom()), model: f.e.Pretrained, spaced: f.wantsSpace(head) || len(head) == 0}
	return p, cmp.Or(err, f.e.checkPrompt(p))
}

func (f firstRules) example(r record) (example language.Example, err error) {
	if len(r.words) == 0 {
		return f.completion(r)
	}
	texts := make([][]int, len(r.words))
	for i, word := range r.words {
		if len(word) == 0 {
			return example, errors.New("one of its words is empty")
		} else if texts[i], err = f.joined(r.prompt, word); err != nil {
			return example, err
		}
	}
	if example, err = split(texts, sharedStart(texts), f.Encode); err != nil {
		return example, err
	}
	words := example.Length() - len(example.Prompt)
	if words >= f.e.MaxLength {
		return example, cannotFit(f.e.MaxLength, f.e.Context(), "its words take", words)
	}
	example.Prompt = f.shorten(example.Prompt, f.e.MaxLength-words)
	return example, nil
}

func (f firstRules) completion(r record) (example language.Example, err error) {
	head, _ := trimSpace(r.prompt)
	alone, aloneErr := f.Encode(head...)
	text, err := f.joined(r.prompt, []language.Part{{Text: r.answer, Plain: true}})
	if err = cmp.Or(err, aloneErr); err != nil {
		return example, err
	}
	text = append(text, f.End...)
	if example, err = split([][]int{text}, min(commonStart(text, alone), len(text)-1), f.Encode); err != nil {
		return example, err
	}
	answer := min(len(example.Answers[0]), f.e.MaxLength)
	text = f.shorten(slices.Concat(example.Prompt, example.Answers[0]), f.e.MaxLength+1)
	return split([][]int{text}, len(text)-answer, f.Encode)
}
