package chat

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ardanlabs/jinja"
)

const quoted = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`

var (
	tagPattern   = regexp.MustCompile(`(?s)^(?:\{#.*?#\}|\{\{(?:` + quoted + `|[^'"])*?\}\}|\{%(?:` + quoted + `|[^'"])*?%\})`)
	tagStart     = regexp.MustCompile(`\{[{%#]`)
	tokenPattern = regexp.MustCompile(`(?s)` + quoted + `|\d+\.\d+|\w+|\*\*|//|[=!<>]=|\S`)
	escape       = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[0-7]{3}|.)`)
)

// A rewriter turns a template into one that calls the guards of a run, and whose texts are in a list.
// The library would trim white space across neighbouring tags, and misses some escapes. Each tag stays on its line.
type rewriter struct {
	out          []string
	texts        []jinja.Value
	blocks       []block // those that are open
	marksReplies bool
}

type block struct {
	keyword  string
	line, at int      // at is its tag's place in out
	assigned []string // the variables that are set within it
}

func (r *rewriter) rewrite(source string) (string, error) {
	source = strings.TrimSuffix(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source), "\n")
	line, previous := 1, ""
	for source != "" {
		text, tag := source, ""
		if at := tagStart.FindStringIndex(source); at != nil {
			text, tag = source[:at[0]], tagPattern.FindString(source[at[0]:])
		}
		source = source[len(text)+len(tag):]
		breaks := strings.Count(text, "\n")
		if line += breaks; tag == "" && source != "" {
			return "", fmt.Errorf("line %d: %s or a quote in it is not closed", line, source[:2])
		}
		if r.out = append(r.out, "{#"+strings.Repeat("\n", breaks)+"#}"); trim(previous, text, tag) != "" {
			r.out = append(r.out, "{{__print("+r.text(trim(previous, text, tag))+")}}")
		}
		if tag != "" && tag[1] != '#' {
			if err := r.tag(tag, line); err != nil {
				return "", fmt.Errorf("line %d: %w", line, err)
			}
		}
		breaks = strings.Count(tag, "\n")
		r.out, line, previous = append(r.out, "{#"+strings.Repeat("\n", breaks)+"#}"), line+breaks, tag
	}
	if len(r.blocks) > 0 {
		open := r.blocks[len(r.blocks)-1]
		return "", fmt.Errorf("line %d: the %s has no end%[2]s", open.line, open.keyword)
	}
	return strings.Join(r.out, ""), nil
}

// trim applies the signs of the tags around a text, or else Jinja's trim_blocks and lstrip_blocks.
func trim(before, text, after string) string {
	switch start := strings.LastIndexByte(text, '\n') + 1; {
	case after == "" || after[2] == '+':
	case after[2] == '-':
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	case after[1] != '{' && (start > 0 || before == "") && strings.TrimSpace(text[start:]) == "":
		text = text[:start]
	}
	switch n := len(before); {
	case n == 0 || before[n-3] == '+':
	case before[n-3] == '-':
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	case before[1] != '{':
		text = strings.TrimPrefix(text, "\n")
	}
	return text
}

// text returns an expression for a text.
func (r *rewriter) text(s string) string {
	r.texts = append(r.texts, jinja.NewString(s))
	return fmt.Sprintf("__text[%d]", len(r.texts)-1)
}

func (r *rewriter) tag(tag string, line int) error {
	inner := tag[2 : len(tag)-2]
	if strings.IndexAny(inner, "-+") == 0 {
		inner = inner[1:]
	}
	tokens := tokenPattern.FindAllString(strings.TrimRight(inner, "-+"), -1)
	if len(tokens) == 0 {
		return errors.New("a tag is empty")
	} else if tokens[0] == "macro" && strings.Count(strings.Join(slices.DeleteFunc(slices.Clone(tokens), isQuoted), ""), "(") > 1 {
		return errors.New("a call among a macro's defaults is not implemented")
	}
	terms, rest, err := r.terms(tokens, 0)
	if err != nil {
		return err
	} else if len(rest) > 0 {
		return fmt.Errorf("%s closes nothing", rest[0])
	}
	if r.out = append(r.out, fmt.Sprintf("{{__line('',%d)}}", line)); tag[1] == '{' {
		r.out = append(r.out, "{{__print(("+strings.Join(terms, " ")+"))}}")
		return nil
	}
	return r.statement(terms, line)
}

func (r *rewriter) statement(terms []string, line int) error {
	keyword, equals := terms[0], slices.Index(terms, "=")
	text := "{%" + strings.Join(terms, " ") + " %}"
	if name, ends := strings.CutPrefix(keyword, "end"); ends {
		if len(r.blocks) == 0 || r.blocks[len(r.blocks)-1].keyword != name {
			return fmt.Errorf("%s ends no %s", keyword, name)
		}
		r.closeBlock()
	} else if slices.Contains([]string{"if", "for", "macro", "call", "generation"}, keyword) || keyword == "set" && equals < 0 {
		if r.blocks = append(r.blocks, block{keyword: keyword, line: line, at: len(r.out)}); len(r.blocks) > maxNesting {
			return fmt.Errorf("blocks are nested over %d deep", maxNesting)
		}
	}
	switch keyword {
	case "if", "elif", "else", "endif", "for", "endfor", "break", "continue", "endset", "call", "endcall":
	case "macro":
		text += "{{__nest('',1)}}"
	case "endmacro":
		text = "{{__nest('',-1)}}" + text
	case "generation":
		text, r.marksReplies = BeginReply, true
	case "endgeneration":
		text = EndReply
	case "set":
		switch {
		case equals == 4 && terms[2] == ".":
			text = fmt.Sprintf("{%%set %s.%s = __value((%s),%[1]s)%%}", terms[1], terms[3], strings.Join(terms[5:], " "))
		case equals == 2:
			text = fmt.Sprintf("{%%set %s = __value((%s))%%}", terms[1], strings.Join(terms[3:], " "))
			fallthrough
		case len(terms) == 2:
			for i := range r.blocks {
				r.blocks[i].assigned = append(r.blocks[i].assigned, terms[1])
			}
		default:
			return errors.New("this form of set is not implemented")
		}
	default:
		return fmt.Errorf("a chat template has no statement %.40q", keyword)
	}
	r.out = append(r.out, text)
	return nil
}

// closeBlock has each round of a loop forget what the one before it set, as Jinja does.
func (r *rewriter) closeBlock() {
	b := r.blocks[len(r.blocks)-1]
	if r.blocks = r.blocks[:len(r.blocks)-1]; b.keyword != "for" {
		return
	}
	targets, _, _ := strings.Cut(r.out[b.at], " in ")
	slices.Sort(b.assigned)
	var keep, restore strings.Builder
	for _, name := range slices.Compact(b.assigned) {
		if !slices.Contains(strings.Fields(targets), name) {
			fmt.Fprintf(&keep, "{%%set __%d%s = %[2]s%%}", b.at, name)
			fmt.Fprintf(&restore, "{%%set %[2]s = __%[1]d%[2]s%%}", b.at, name)
		}
	}
	r.out[b.at] = keep.String() + r.out[b.at] + restore.String()
}

// terms rewrites tokens up to a closing bracket. What is in brackets becomes one term.
func (r *rewriter) terms(tokens []string, depth int) (terms, rest []string, err error) {
	for len(tokens) > 0 && !strings.Contains(")]}", tokens[0]) {
		term := tokens[0]
		tokens = tokens[1:]
		switch bracket := strings.Index("([{", term); {
		case strings.HasPrefix(term, "__") || depth > maxNesting:
			return nil, nil, fmt.Errorf("a name begins with __, or brackets are nested over %d deep", maxNesting)
		case isQuoted(term):
			text := unquote(term)
			for ; len(tokens) > 0 && isQuoted(tokens[0]); tokens = tokens[1:] {
				text += unquote(tokens[0])
			}
			term = r.text(text)
		case bracket >= 0:
			var inner []string
			if inner, tokens, err = r.terms(tokens, depth+1); err != nil {
				return nil, nil, err
			} else if len(tokens) == 0 || tokens[0][0] != ")]}"[bracket] {
				return nil, nil, fmt.Errorf("%s is not closed", term)
			}
			term, tokens = term+strings.Join(inner, " ")+tokens[0]+" ", tokens[1:]
		}
		terms = append(terms, term)
	}
	terms, err = guard(terms)
	return terms, tokens, err
}

// guard puts checks before the operations that make large values, and renames what the library has in another form.
func guard(terms []string) (out []string, err error) {
	length := 0
	for i, term := range terms {
		previous, next := "", ""
		if i > 0 {
			previous = terms[i-1]
		}
		if i+1 < len(terms) {
			next = terms[i+1]
		}
		member := previous == "." || previous == "|"
		if member && strings.HasPrefix(next, "(") && slices.Contains([]string{"replace", "join", "format", "indent", "tojson"}, term) {
			out[len(out)-1], length = "|__product"+next+previous, length+len(next)
		}
		switch {
		case previous == "|" && (term == "tojson" || term == "string"):
			term = "__" + term
		case previous == "|" && term == "map" && strings.HasPrefix(next, "(__text"):
			term = "map_with_a_filter" // which fails when it is reached; the library would skip the filter
		case previous == "." && strings.HasPrefix(next, "(") && slices.Contains([]string{"append", "insert", "pop", "update"}, term):
			term = "__" + term // which fails when it is reached, as in transformers, where a template may change no list
		case term == "sequence" && (previous == "is" || previous == "not"):
			term = "iterable"
		case (term == "+" || term == "~") && isOperand(previous):
			term = "|__value " + term
		case term == "*" && isOperand(previous):
			from, to := len(out), i+1
			for from > 0 && (isOperand(out[from-1]) || strings.Contains(" * / // % . | ", " "+out[from-1]+" ")) {
				from--
			}
			for to < len(terms) && (isOperand(terms[to]) || terms[to] == "." || terms[to] == "|") {
				to++
			}
			right := strings.Join(terms[i+1:to], " ")
			out, length = append(out[:from], "__product(("+strings.Join(out[from:], " ")+"),"+right+")"), length+len(right)
		}
		if out, length = append(out, term), length+len(term); length > 8*maxSource {
			return nil, errors.New("an expression is too long")
		}
	}
	return out, nil
}

// isOperand reports whether a term is a name, a constant or something in brackets.
func isOperand(term string) bool {
	return term != "" && !slices.Contains([]string{"if", "elif", "else", "in", "is", "not", "and", "or"}, term) &&
		(strings.ContainsAny(term[:1], "([{_") || unicode.IsLetter(rune(term[0])) || unicode.IsDigit(rune(term[0])))
}

func isQuoted(token string) bool { return token[0] == '"' || token[0] == '\'' }

// unquote reads one of Python's strings.
func unquote(token string) string {
	return escape.ReplaceAllStringFunc(token[1:len(token)-1], func(sequence string) string {
		if sequence == "\\\n" {
			return ""
		} else if r, _, _, err := strconv.UnquoteChar(sequence, sequence[1]); err == nil {
			return string(r)
		}
		return sequence
	})
}
