package finetune

import (
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/datasets"
	_ "github.com/basinopt/basin/datasets/parquet"
	"github.com/basinopt/basin/models/language"
)

func repeated(t *testing.T, row string) datasets.File {
	return write(t, "rows.jsonl", strings.Repeat(row+"\n", 3))
}

const (
	question = `{"role": "user", "content": "q"}`
	reply    = `{"role": "assistant", "content": "a"}`
	exchange = "<|im_start|>user\nq<|im_end|>\n<|im_start|>assistant\n⟦a<|im_end|>\n⟧"
)

func TestEachWayToWriteAConversation(t *testing.T) {
	model := chatModel(t, nil)
	messages := `{"messages": [` + question + "," + reply + "]}"
	for _, file := range []datasets.File{
		repeated(t, messages),
		repeated(t, `{"prompt": "a title", "messages": [`+question+","+reply+","+question+"]}"),
		repeated(t, `{"conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "a", "weight": null}]}`),
		repeated(t, `{"messages": [{"role": "user", "content": [{"type": "text", "text": "q"}]},`+reply+"]}"),
		repeated(t, `{"prompt": [`+question+`], "completion": [`+reply+"]}"),
		repeated(t, `{"prompt": [`+question+`], "completion": "a"}`),
		repeated(t, `{"prompt": "q", "completion": [`+reply+"]}"),
		repeated(t, `{"prompt": [{"name": null, "role": "User", "content": "q"}], "completion": `+reply+"}"),
		repeated(t, `{"instruction": "q", "input": "", "output": "a"}`),
		write(t, "rows.json", "[\n"+messages+",\n"+messages+",\n"+messages+"\n]\n"),
		write(t, "rows.csv", "messages\n"+strings.Repeat(`"[`+strings.ReplaceAll(question+","+reply, `"`, `""`)+"]\"\n", 3)),
		{Path: "../../datasets/parquet/testdata/chats.parquet"},
	} {
		wantShown(t, Job{Model: model, Data: file}, exchange)
	}
	for _, prompt := range []string{"", "{messages}"} {
		wantShown(t, Job{Model: model, Data: sample("messages.jsonl"), Prompt: prompt},
			"<|im_start|>user\nIs a pear a fruit?<|im_end|>\n<|im_start|>assistant\n⟦Yes it is.<|im_end|>\n⟧")
	}
	named := chatModel(t, map[string]string{"tokenizer_config.json": `{"chat_template": [{"name": "tool_use", "template": "{{ tools[0] }}{{ messages[1].content if messages[1] }}"},
		{"name": "default", "template": "{{ style }}{{ messages[1].content if messages[1] }}"}]}`})
	wantShown(t, Job{Model: named, Data: repeated(t, `{"tools": ["t"], `+messages[1:])}, "t⟦a⟧")
	wantShown(t, Job{Model: named, Data: repeated(t, `{"tools": [], "chat_template_kwargs": {"style": 1}, `+messages[1:])}, "1⟦a⟧")
}

func TestAReplyEndsWithItsOwnToken(t *testing.T) {
	chat := repeated(t, `{"messages": [`+question+","+reply+","+question+","+reply+"]}")
	for template, want := range map[string]string{
		"{% for m in messages %}{{ m.content }}{{ '<unk>' if loop.last and not add_generation_prompt else '<s>' }}{% endfor %}": "q<s>⟦a<s>⟧q<s>⟦a<unk>⟧",
		"{% for m in messages %}<s>{{ m.role[0] }}:{{ m.content }}<unk>{% endfor %}<s>a:":                                       "<s>u:q<unk><s>a:⟦a<unk>⟧<s>u:q<unk><s>a:⟦a<unk>⟧",
	} {
		wantShown(t, Job{Model: chatModel(t, map[string]string{"chat_template.jinja": template}), Data: chat}, want)
	}
}

func TestOtherLayouts(t *testing.T) {
	nested := repeated(t, `{"meta": {"by": "x", "tags": ["y", 2]}, "answers": {"text": ["z"]}}`)
	nested.Target = "answers.text[0]"
	wantShown(t, Job{Model: gpt2, Data: nested, Prompt: "{meta.by}{meta.tags[0]}{meta[tags][-1]}:"}, "xy2:⟦ z<|endoftext|>⟧")
	wantShown(t, Job{Model: gpt2, Data: write(t, "rows.txt", "\r\n\"a, b\r\nc\r\n\r\nd")}, "\"⟦a, b<|endoftext|>⟧")
	wantShown(t, Job{Model: gpt2, Data: repeated(t, `{"text": "ab<|endoftext|>"}`), Rendered: true}, "a⟦b<|endoftext|>⟧")
	alpaca := repeated(t, `{"instruction": "q", "input": "i", "output": "a"}`)
	wantShown(t, Job{Model: gpt2, Data: alpaca}, "### Instruction:\nq\n\n### Input:\ni\n\n### Response:\n⟦a<|endoftext|>⟧")
	wantShown(t, Job{Model: chatModel(t, nil), Data: alpaca}, strings.Replace(exchange, "q", "q\n\ni", 1))
}

func TestMistakesInAConversationHaveTheirLine(t *testing.T) {
	model, good := chatModel(t, nil), `{"messages": [`+question+","+reply+"]}\n"
	for turns, want := range map[string]string{
		`[{"role": "narrator", "content": "q"},` + reply + "]": `message 1: the role "narrator" is unknown`,
		"[" + question + "]":                       "the conversation has no reply",
		"[" + question + `,{"role": "assistant"}]`: `message 2: it has no "content"`,
		"[]":                                   "a conversation must have from 1",
		`"[{'role': 'user', 'content': 'q'}]"`: `"[{'role': 'user', 'content': 'q'}]" is not a list of messages in JSON`,
		`[{"role": "user", "content": [{"type": "image"}]}]`:                              "message 1: a part of its content is not text",
		"[" + question + `,{"role": "assistant", "tool_calls": [{}]}]`:                    "message 2: it has tool_calls, which",
		`[{"role": "user", "content": "` + strings.Repeat("z", 999) + `"},` + reply + "]": "the row cannot fit in",
	} {
		_, err := Open(t.Context(), Job{Model: model, Data: write(t, "rows.jsonl", good+"\n"+`{"messages": `+turns+"}\n"+good)})
		if err == nil || !strings.Contains(err.Error(), "rows.jsonl: line 3: "+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for template, want := range map[string]string{
		"a\n{% if messages %}\nb":          "chat_template.jinja: line 2: the if has no endif",
		"\n\n{{ raise_exception('No.') }}": "chat_template.jinja: line 3: No.",
		"{{ messages[0].content }}":        "message 2 cannot be found",
	} {
		model := chatModel(t, map[string]string{"chat_template.jinja": template})
		if _, err := Open(t.Context(), Job{Model: model, Data: sample("messages.jsonl")}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		opened(t, Job{Model: model, Data: sample("fruit.csv"), Prompt: "{question}"}) // which needs no template
	}
	for want, job := range map[string]Job{
		"has no chat template":           {Model: gpt2, Data: sample("turns.jsonl"), Prompt: "{prompt}"},
		"so it must be the whole prompt": {Model: model, Data: sample("turns.jsonl"), Prompt: "Say: {prompt}"},
		"line 1 is not one whole JSON":   {Model: model, Data: write(t, "rows.jsonl", "// exported\n"+good)},
		"has [0].text":                   {Model: model, Data: sample("turns.jsonl"), Prompt: "{prompt[0].text}"},
		"line 2: the row cannot fit":     {Model: gpt2, Data: sample("long.csv"), Prompt: "Translate: {text}", MaxLength: 5},
	} {
		if _, err := Open(t.Context(), job); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAPromptIsWhatTrainingHadBeforeTheAnswer(t *testing.T) {
	for text, job := range map[string]Job{
		"Is a pear a fruit?": {Model: chatModel(t, nil), Data: sample("messages.jsonl")},
		"def pear():":        {Model: llama3, Data: sample("indented.jsonl"), Prompt: "Go on: {head}\n"},
		"q":                  {Model: gpt2, Data: repeated(t, `{"instruction": "q", "output": "a"}`)},
		"It ":                {Model: gpt2, Data: repeated(t, `{"prompt": "It ", "completion": "was"}`)},
	} {
		p, _ := opened(t, job)
		e, err := newEncoder(p.pretrained, p.summary)
		check(t, err)
		if got, err := e.ask(text); err != nil || !slices.Equal(got.Tokens, p.rows[0].Prompt) {
			t.Errorf("%q: got %v, %v; want %v", text, got.Tokens, err, p.rows[0].Prompt)
		}
	}
}

// anyAnswer is a reward, with which a job reads only prompts.
func anyAnswer() *Reward {
	return &Reward{Name: "any", Score: func(Answer) (float64, error) { return 1, nil }}
}

func TestRowsOfPromptsAlone(t *testing.T) {
	p, _ := opened(t, Job{Model: chatModel(t, nil), Data: repeated(t, `{"prompt": [`+question+`], "sum": 12, "id": "7"}`), Reward: anyAnswer()})
	want, _, err := p.pretrained.ChatPrompt(language.Chat{Messages: []language.Message{{Role: "user", Content: "q"}}})
	if got := p.prompts[2]; err != nil || !slices.Equal(got.Tokens, want) || string(got.Row) != `{"prompt":[`+question+`],"sum":12,"id":"7"}` {
		t.Errorf("%v, %s, %v", got.Tokens, got.Row, err)
	}
}

func TestMostTextIsTrainedOn(t *testing.T) {
	p, _ := opened(t, Job{Model: gpt2, Data: write(t, "rows.txt", strings.Repeat("the film\n", 200))})
	if training, validation, test := p.Sizes(); training != 170 || validation != 20 || test != 10 {
		t.Error(training, validation, test)
	}
}
