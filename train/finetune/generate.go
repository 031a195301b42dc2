package finetune

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/spreadsheet"
	"github.com/basinopt/basin/models/language"
)

const defaultLimit = 256

// Generate writes the answer to a text as it comes, and ends the line. In JSON Lines it writes what Predict would.
//
// The text is the user's turn for a chat model, and the cell of a run whose prompt has just one. Otherwise it is the whole prompt.
func (p *Predictor) Generate(ctx context.Context, w io.Writer, text string) error {
	return p.answerOne(ctx, w, func() (Prompt, error) { return p.encoder.ask(text) })
}

// Chat is [Predictor.Generate] for the assistant's next turn in a conversation.
func (p *Predictor) Chat(ctx context.Context, w io.Writer, messages []language.Message) error {
	return p.answerOne(ctx, w, func() (Prompt, error) { return p.encoder.askChat(messages) })
}

func (p *Predictor) answerOne(ctx context.Context, w io.Writer, ask func() (Prompt, error)) error {
	if len(p.summary.Words) > 0 {
		return fmt.Errorf("%s was trained to choose among words and not to write, so it takes a file of rows", p.name)
	} else if err := p.open(ctx); err != nil {
		return err
	}
	prompt, err := ask()
	if err != nil {
		return err
	}
	d, err := p.decoding(0)
	if err != nil {
		return err
	}
	var shown string
	var writeErr error
	show := func(text string) {
		if !strings.HasPrefix(shown, text) && writeErr == nil && p.Format != datasets.JSONLines {
			_, writeErr = io.WriteString(w, unseen(text, shown))
			shown = text
		}
	}
	d.Stop = func(_ int, tokens []int) bool {
		a := p.summary.soFar(prompt, tokens)
		show(settled(a.Text))
		return !a.CutOff || writeErr != nil
	}
	answers, err := p.write(ctx, []Prompt{prompt}, d)
	if err != nil {
		return err
	}
	if show(answers[0].Text + "\n"); p.Format == datasets.JSONLines {
		writeErr = writeJSON(w, answers)
	}
	if answers[0].CutOff && writeErr == nil {
		p.notify("The answer was cut off " + p.cutAt(d, prompt))
	}
	return writeErr
}

// unseen returns what a text has after its common start with another. A stray byte can spoil characters that came
// before it, so an answer does not always extend what was shown of it.
func unseen(text, shown string) string {
	for !strings.HasPrefix(text, shown) {
		_, size := utf8.DecodeLastRuneInString(shown)
		shown = shown[:len(shown)-size]
	}
	return text[len(shown):]
}

func (p *Predictor) answerRows(ctx context.Context, w io.Writer, s *sheet) error {
	prompts, err := p.encoder.prompts(ctx, s, p.notify)
	if err != nil {
		return err
	}
	d, err := p.decoding(2 * p.summary.LongestAnswer)
	if err != nil {
		return err
	}
	if p.summary.OneLine {
		d.Stop = func(i int, tokens []int) bool { return !p.summary.soFar(prompts[d.First+i], tokens).CutOff }
	}
	write := writeJSON
	if p.Format != datasets.JSONLines {
		write, err = writeCSV, writeCSV(w, []Answer{{Text: cmp.Or(p.summary.Target, "reply")}})
	}
	if err != nil {
		return err
	}
	var cut []int
	for batch := range slices.Chunk(prompts, max(1, p.Batch)) {
		answers, err := p.write(ctx, batch, d)
		if err = cmp.Or(err, write(w, answers)); err != nil {
			return err
		}
		for i, a := range answers {
			if a.CutOff {
				cut = append(cut, d.First+i)
			}
		}
		d.First += len(batch)
	}
	if cut != nil {
		p.notify(fmt.Sprintf("%s: %d of %d answers were cut off, the first for %s, %s",
			s.path, len(cut), len(prompts), s.Place(s.records[cut[0]].row), p.cutAt(d, prompts[cut[0]])))
	}
	return nil
}

func (p *Predictor) cutAt(d language.Decoding, prompt Prompt) string {
	if len(prompt.Tokens)+d.Limit > p.model.Context() {
		return fmt.Sprintf("at the end of the model's context of %d tokens.", p.model.Context())
	}
	return fmt.Sprintf("at %d tokens; Predictor.Limit allows more.", d.Limit)
}

// decoding takes the limit that training suggests, or 0.
func (p *Predictor) decoding(limit int) (d language.Decoding, err error) {
	if p.ModelSettings && p.summary.Reward == "" {
		var ignored []string
		if d, ignored, err = p.model.Decoding(); ignored != nil {
			p.notify("Of the model's generation settings, these are not implemented and have no effect: " + strings.Join(ignored, ", ") + ".")
		}
	}
	if p.Adjust != nil {
		d.Sampling = p.Adjust(d.Sampling)
	}
	d.Limit, d.Seed = cmp.Or(p.Limit, p.summary.AnswerLimit, limit, d.Limit, defaultLimit), p.Seed
	return d, err
}

func (p *Predictor) write(ctx context.Context, prompts []Prompt, d language.Decoding) (answers []Answer, err error) {
	var tokens [][]int
	for _, prompt := range prompts {
		tokens = append(tokens, prompt.Tokens)
	}
	p.generator.Batch = p.Batch
	completions, err := p.generator.Generate(ctx, tokens, d)
	for i, c := range completions {
		answers = append(answers, p.summary.answer(prompts[i], c))
	}
	return answers, err
}

func writeJSON(w io.Writer, answers []Answer) error {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	for _, a := range answers {
		if err := out.Encode(struct {
			Text   string `json:"prediction"`
			CutOff bool   `json:"cut_off,omitempty"`
		}{a.Text, a.CutOff}); err != nil {
			return err
		}
	}
	return nil
}

func writeCSV(w io.Writer, answers []Answer) (err error) {
	for _, a := range answers {
		if a.Text == "" { // encoding/csv would leave an empty line, which readers skip
			_, err = io.WriteString(w, "\"\"\n")
		} else {
			err = csv.NewWriter(w).WriteAll([][]string{{spreadsheet.Text(a.Text)}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
