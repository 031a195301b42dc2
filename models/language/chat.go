package language

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"

	"github.com/basinopt/basin/models/language/internal/chat"
	"github.com/basinopt/basin/models/language/internal/tokenizer"
)

// A Message is a turn of a conversation.
type Message struct {
	// Role is system, developer, user, assistant or tool, or another name for a tool that the chat template has.
	Role, Content string
	// Other has any further keys for the template, such as tool_calls.
	Other map[string]json.RawMessage
}

// Assistant is the role whose turns are the model's own.
const Assistant = "assistant"

// A Chat is a conversation for a model's chat template.
type Chat struct {
	Messages []Message
	// Variables go to the template, such as tools and enable_thinking.
	Variables map[string]json.RawMessage
	// Specials lets the messages spell special tokens. Otherwise those are ordinary text.
	Specials bool
	// Now is the time for a template that writes the date. The default is the present.
	Now time.Time
}

const (
	maxMessages = 1000 // each reply is found by rendering all that precedes it
	plainMark   = "\uFDD2"
	marks       = chat.BeginReply + chat.EndReply + plainMark
	probe       = "Zq7probe7qZ" // stands for a message, to show where a template puts it
)

// HasChatTemplate reports whether the model's files say how to lay out a conversation.
func (p *Pretrained) HasChatTemplate() bool { return len(p.templates) > 0 }

// ChatPrompt returns the tokens that ask for the assistant's next turn.
// lead is any white space that the template or the tokenizer puts between them and the reply.
func (p *Pretrained) ChatPrompt(c Chat) (ids []int, lead string, err error) {
	d, err := p.newDialogue(c)
	if err != nil {
		return nil, "", err
	}
	text, err := d.render(d.messages, true)
	if err == nil {
		ids, _, err = p.encodeRendered(text, nil)
	}
	if answered, probeErr := d.render(append(d.messages, probeFor(Assistant)), false); probeErr == nil {
		before, _, _ := strings.Cut(answered, probe)
		longer, _, _ := p.encodeRendered(before+probe, nil)
		if rest, ok := strings.CutPrefix(p.Decode(longer), p.Decode(ids)); ok && strings.TrimSpace(rest) == probe {
			lead = strings.TrimSuffix(rest, probe)
		}
	}
	return ids, lead, err
}

// EncodeChat returns the tokens of a conversation, and tells which are in the assistant's turns from message first on.
// Those are what the template encloses in {% generation %}, or else all that follows each prompt for a reply, up to the next turn.
func (p *Pretrained) EncodeChat(c Chat, first int) (ids []int, replies []bool, err error) {
	d, err := p.newDialogue(c)
	if err != nil {
		return nil, nil, err
	}
	marked, err := d.renderMarked(d.messages, false)
	if err != nil {
		return nil, nil, err
	}
	text, spans := unmark(marked)
	if !d.template.MarksReplies {
		spans, err = d.findReplies(text, first)
	} else if first > 0 {
		var start int
		start, err = d.replyStart(text, first)
		spans = slices.DeleteFunc(spans, func(span [2]int) bool { return span[1] <= start })
		if len(spans) > 0 {
			spans[0][0] = max(spans[0][0], start)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return p.encodeRendered(text, spans)
}

// unmark takes the marks of replies out of a text, and returns where they were.
func unmark(marked string) (text string, spans [][2]int) {
	var b strings.Builder
	for i, piece := range strings.Split(marked, chat.BeginReply) {
		reply, rest, _ := strings.Cut(piece, chat.EndReply)
		if b.WriteString(reply); i > 0 && reply != "" {
			spans = append(spans, [2]int{b.Len() - len(reply), b.Len()})
		}
		b.WriteString(strings.ReplaceAll(rest, chat.EndReply, ""))
	}
	return b.String(), spans
}

// encodeRendered encodes what a template wrote, in which a plainMark precedes each special token that is only text.
func (p *Pretrained) encodeRendered(text string, spans [][2]int) (ids []int, within []bool, err error) {
	var parts []Part
	for i, piece := range strings.Split(text, plainMark) {
		first := min(i, 1, len(piece))
		parts = append(parts, Part{Text: piece[:first], Plain: true}, Part{Text: piece[first:]})
	}
	for i := range spans {
		for side, offset := range spans[i] {
			spans[i][side] -= len(plainMark) * strings.Count(text[:offset], plainMark)
		}
	}
	if ids, within, err = p.tokenizer.EncodeSpans(parts, spans); err == nil && len(ids) == 0 {
		err = errors.New("the chat template gives no text")
	}
	return ids, within, cmp.Or(err, p.checkTokens(ids))
}

// A dialogue is a chat as its template takes it.
type dialogue struct {
	Chat
	tokenizer *tokenizer.Tokenizer
	template  *chat.Template
	file      string
	messages  []jinja.Value
	variables map[string]jinja.Value
	err       error // of a text that cannot be marked
}

func (p *Pretrained) newDialogue(c Chat) (d *dialogue, err error) {
	source := p.templates["default"]
	if c.Variables["tools"] != nil {
		source = cmp.Or(p.templates["tool_use"], source)
	}
	switch {
	case source == nil && p.Unfetched != nil:
		return nil, fmt.Errorf("the model has no chat template in the cache, and the hub could not be asked for %s", strings.Join(p.Unfetched, ", "))
	case source == nil:
		return nil, errors.New("the model has no chat template; use its Instruct version, or put a chat_template.jinja in its folder")
	case len(c.Messages) == 0 || len(c.Messages) > maxMessages:
		return nil, fmt.Errorf("a conversation must have from 1 to %d messages, not %d", maxMessages, len(c.Messages))
	}
	d = &dialogue{Chat: c, tokenizer: p.tokenizer, file: source.file, variables: p.templateVariables()}
	if d.template, err = source.compile(); err != nil {
		return nil, d.templateError(err)
	}
	if d.Now.IsZero() {
		d.Now = time.Now()
	}
	for name, value := range c.Variables {
		if d.variables[name], err = chat.Parse(value, d.escape); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	for i, m := range c.Messages {
		message, err := d.message(m, source.source)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		d.messages = append(d.messages, message)
	}
	return d, d.err
}

// templateVariables returns those that every chat has. Where the tokenizer names no token for a role, config.json may.
func (p *Pretrained) templateVariables() map[string]jinja.Value {
	variables := map[string]jinja.Value{"tools": jinja.None(), "documents": jinja.None()}
	for name, token := range map[string]string{
		"bos_token": cmp.Or(p.names.Begin.String(), p.Decode(p.begin[:min(1, len(p.begin))])),
		"eos_token": cmp.Or(p.names.End.String(), p.Decode(p.end[:min(1, len(p.end))])),
		"unk_token": p.names.Unknown.String(),
		"pad_token": p.names.Padding.String(),
	} {
		if token != "" {
			variables[name] = jinja.NewString(token)
		}
	}
	return variables
}

func (d *dialogue) message(m Message, source string) (v jinja.Value, err error) {
	roles := []string{"system", "developer", "user", Assistant, "tool"}
	named := slices.Contains([]string{"ipython", "function", "observation", "tool_results", "environment"}, m.Role) && strings.Contains(source, m.Role)
	if !slices.Contains(roles, m.Role) && !named {
		return v, fmt.Errorf("the role %.40q is unknown; the roles are %s", m.Role, strings.Join(roles, ", "))
	} else if m.Other["tool_calls"] != nil && !strings.Contains(source, "tool_calls") {
		return v, errors.New("it has tool_calls, which the model's chat template would leave out")
	}
	v = probeFor(m.Role)
	keys := v.AsDict()
	keys.Set("content", jinja.NewString(d.escape(m.Content)))
	for _, key := range slices.Sorted(maps.Keys(m.Other)) {
		value, err := chat.Parse(m.Other[key], d.escape)
		if err != nil {
			return v, fmt.Errorf("%s: %w", key, err)
		}
		keys.Set(key, value)
	}
	for _, key := range []string{"thinking", "reasoning"} { // older names, which transformers accepts
		if value, ok := keys.Get(key); ok && !keys.Has("reasoning_content") {
			keys.Set("reasoning_content", value)
		}
	}
	return v, nil
}

func probeFor(role string) jinja.Value {
	message := jinja.NewDict()
	message.AsDict().Set("role", jinja.NewString(role))
	message.AsDict().Set("content", jinja.NewString(probe))
	return message
}

// escape puts a plainMark before each special token in a user's text, which goes with it through the template.
func (d *dialogue) escape(text string) string {
	if strings.ContainsAny(text, marks) {
		d.err = errors.New("it has one of the code points U+FDD0 to U+FDD2, which are not characters")
	}
	if d.Specials {
		return text
	}
	var b strings.Builder
	done := 0
	for _, match := range d.tokenizer.Specials(text) {
		b.WriteString(text[done:match[0]] + plainMark)
		done = match[0]
	}
	return b.String() + text[done:]
}

func (d *dialogue) templateError(err error) error {
	return fmt.Errorf("the chat template in %s: %w", d.file, err)
}

func (d *dialogue) renderMarked(messages []jinja.Value, prompt bool) (string, error) {
	d.variables["messages"], d.variables["add_generation_prompt"] = jinja.NewList(messages), jinja.NewBool(prompt)
	text, err := d.template.Render(d.variables, d.Now)
	if err != nil {
		return "", d.templateError(err)
	}
	return text, nil
}

func (d *dialogue) render(messages []jinja.Value, prompt bool) (string, error) {
	marked, err := d.renderMarked(messages, prompt)
	text, _ := unmark(marked)
	return text, err
}

// replyEnd returns the special token with which the template ends a reply, if there is one.
func (p *Pretrained) replyEnd() []int {
	d, err := p.newDialogue(Chat{Messages: []Message{{Role: "user"}, {Role: Assistant}}})
	if err != nil {
		return nil
	}
	_, closing, _ := d.around(2, 1, false)
	if matches := p.Specials(closing); len(matches) > 0 {
		id, _ := p.tokenizer.ID(matches[0])
		return []int{id}
	}
	return nil
}
