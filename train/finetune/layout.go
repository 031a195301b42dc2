package finetune

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/basinopt/basin/datasets"
)

// A kind is a way to make text of a row.
type kind string

const (
	prompted     kind = "prompt"     // the user's prompt, and then a word or the target
	conversation kind = "chat"       // turns, for the chat template
	completion   kind = "completion" // a prompt and its completion, with nothing between
	instruction  kind = "alpaca"     // an instruction, perhaps with an input, and its output
	plainText    kind = "text"       // all of which is trained
)

// A layout says what to make of a file's columns.
type layout struct {
	Kind     kind   `json:"kind"`
	Prompt   string `json:"prompt"` // in all kinds but the first, one column in braces
	Words    []Word `json:"words,omitempty"`
	Target   string `json:"target"` // empty where the answer is within the prompt's column
	Rendered bool   `json:"rendered,omitempty"`
}

// named returns the first of the names that is a column of the file, or "".
func named(file *datasets.Text, names ...string) string {
	for _, name := range names {
		if _, err := file.Column(name); err == nil {
			return name
		}
	}
	return ""
}

// infer fills in what the user left out, from the names of the columns and from whether they hold turns.
// With answers, it finds the target too.
func (l layout) infer(file *datasets.Text, answers bool, notify func(string)) (_ layout, err error) {
	l.Kind = prompted
	if l.Prompt == "" {
		if l, err = l.byNames(file, notify); err != nil {
			return l, err
		}
	}
	prompt, err := parseTemplate(l.Prompt, func(name string) (field, error) { return findField(file, name) })
	if err != nil {
		return l, fmt.Errorf("in the prompt, %w", err)
	}
	alone := len(prompt.fields) == 1 && strings.Join(prompt.texts, "") == ""
	for _, f := range prompt.fields {
		if !slices.ContainsFunc(f.cells, isTurns) {
			continue
		} else if !alone || len(l.Words) > 0 {
			return l, fmt.Errorf("the column %q holds conversations, so it must be the whole prompt, with no words; {%[1]s[0].content} is the text of one turn", f.name)
		}
		if l.Kind = conversation; l.Target == "" && named(file, "completion") == "" && slices.ContainsFunc(f.cells, hasReply) {
			return l, nil
		}
	}
	if !answers || l.Kind == plainText || l.Target == "" && l.Kind == conversation && named(file, "completion") == "" {
		return l, nil
	}
	given := cmp.Or(l.Target, map[kind]string{completion: "completion", conversation: "completion"}[l.Kind])
	target, err := findField(file, cmp.Or(given, "-1"))
	if err != nil {
		return l, fmt.Errorf("File.Target: %w", err)
	} else if l.Target = target.name; given == "" {
		notify(fmt.Sprintf("the target is the last column, %q; File.Target chooses another.", l.Target))
	}
	if len(l.Words) == 0 && l.Kind != instruction && slices.ContainsFunc(target.cells, isTurns) {
		l.Kind = conversation
	}
	return l, nil
}

func hasReply(cell string) bool {
	messages, _ := parseTurns(cell)
	return slices.ContainsFunc(messages, isReply)
}

// byNames finds the layout of a file that has TRL's columns, or Alpaca's.
func (l layout) byNames(file *datasets.Text, notify func(string)) (layout, error) {
	turns := named(file, "messages", "conversations")
	switch {
	case len(l.Words) > 0:
		return l, errors.New("words need Job.Prompt, such as '{text} It was', for them to follow")
	case named(file, "prompt") != "" && (turns == "" || named(file, "completion") != ""):
		l.Kind, l.Prompt = completion, "{prompt}"
	case turns != "":
		l.Kind, l.Prompt = conversation, "{"+turns+"}"
	case named(file, "instruction") != "" && named(file, "context") == "":
		l.Kind, l.Prompt, l.Target = instruction, "{instruction}", cmp.Or(l.Target, named(file, "output", "response"), "output")
	case named(file, "text") != "" && l.Target == "":
		if l.Kind, l.Prompt = plainText, "{text}"; len(file.Columns) > 1 {
			notify(`only the column "text" is used, and all of it is trained; to train on a target, give Job.Prompt.`)
		}
	default:
		return l, fmt.Errorf("its columns are %.300s; without Job.Prompt they must be messages, or prompt and completion, or instruction, input and output, or text",
			fmt.Sprintf("%q", file.Columns))
	}
	return l, nil
}
