package language

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Most templates do not mark the assistant's turns. A turn then lies between the text of the messages before it, with
// the prompt for a reply, and the text that includes it. Some templates write a turn otherwise once another follows,
// as Qwen3's drops the thinking; then the turn is found by replacing messages with a probe.

// findReplies returns where the assistant's turns are in the whole text, from message first on.
func (d *dialogue) findReplies(text string, first int) (spans [][2]int, err error) {
	done := 0
	for i := first; i < len(d.Messages); i++ {
		if d.Messages[i].Role != Assistant {
			continue
		}
		start, err := d.replyStart(text, i)
		end, endErr := d.replyStop(text, i)
		if start = max(start, done); cmp.Or(err, endErr) != nil || end <= start {
			return nil, cmp.Or(err, endErr, d.lost(i))
		}
		spans, done = append(spans, [2]int{start, end}), end
	}
	return spans, nil
}

func (d *dialogue) lost(i int) error {
	return fmt.Errorf("message %d cannot be found in what the chat template writes; enclose the replies in {%% generation %%} in %s", i+1, d.file)
}

func (d *dialogue) replyStart(text string, i int) (int, error) {
	if i == 0 { // there is no prompt
		before, _, err := d.around(len(d.messages), 0, false)
		return commonPrefix(before, text), err
	}
	if prompt, err := d.render(d.messages[:i], true); err != nil || strings.HasPrefix(text, prompt) {
		return len(prompt), err
	}
	rest, n, err := d.after(text, i-1, true)
	for _, token := range d.tokenizer.Specials(rest) {
		if token[0] < n && n < token[1] { // two tokens that begin alike
			n = token[0]
		}
	}
	return len(text) - len(rest) + n, err
}

func (d *dialogue) replyStop(text string, i int) (int, error) {
	head, err := d.render(d.messages[:i+1], false)
	prompt, _ := d.render(d.messages[:i+1], true) // some templates write a prompt whether or not it is asked for
	extends := err == nil && strings.HasPrefix(text, head)
	if extends && prompt != head {
		return len(head), nil
	}
	rest, n, err := d.after(text, i, false)
	if err != nil && extends {
		return len(head), nil
	}
	// The turn ends with its first special token, which may be another where it is the last.
	if tokens := d.tokenizer.Specials(rest); len(tokens) > 0 && tokens[0][0] <= n {
		n = len(rest) - len(strings.TrimLeft(rest[tokens[0][1]:], "\n"))
	}
	return len(text) - len(rest) + n, err
}

// after returns the text that follows message i, and how much of that would follow it if it were the last.
func (d *dialogue) after(text string, i int, prompt bool) (rest string, n int, err error) {
	_, closing, err := d.around(i+1, i, prompt)
	_, rest, restErr := d.around(len(d.messages), i, false)
	if err = cmp.Or(err, restErr); err == nil && !strings.HasSuffix(text, rest) {
		err = d.lost(i)
	}
	return rest, commonPrefix(closing, rest), err
}

// around renders the first n messages, and returns what lies on either side of the content of message i.
func (d *dialogue) around(n, i int, prompt bool) (before, after string, err error) {
	messages, standIn := slices.Clone(d.messages[:n]), probeFor(d.Messages[i].Role)
	for _, key := range []string{"name", "tool_call_id"} {
		if value, ok := messages[i].AsDict().Get(key); ok {
			standIn.AsDict().Set(key, value)
		}
	}
	messages[i] = standIn
	text, err := d.render(messages, prompt)
	before, after, found := strings.Cut(text, probe)
	if err == nil && !found {
		err = d.lost(i)
	}
	return before, after, err
}

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
