package language

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/basinopt/basin/models/language/internal/chat"
	"github.com/basinopt/basin/models/language/internal/tokenizer"
)

// tokens is what a model's files say about text.
type tokens struct {
	tokenizer *tokenizer.Tokenizer
	names     tokenizer.Names
	endings   []int // the first is the one that a text is trained to end with
	stops     func() []int

	// There is a chat template for each name. They are compiled when they are needed, so a broken one harms only chats.
	templates map[string]*chatTemplate
}

type chatTemplate struct {
	file, source string
	compile      func() (*chat.Template, error)
}

// parseText reads the tokenizer, the tokens that end a text and the chat templates from the model's files.
func (p *Pretrained) parseText() (err error) {
	var settings struct {
		tokenizer.Settings
		Template json.RawMessage `json:"chat_template"`
	}
	var generation struct {
		End tokenIDs `json:"eos_token_id"`
	}
	var config struct {
		Type string `json:"model_type"`
	}
	err = cmp.Or(p.files.decode(settingsFile, &settings), p.files.decode(generationFile, &generation), p.files.decode(configFile, &config))
	if settings.Added == nil { // which took the place of two older files
		err = cmp.Or(err, p.files.decode(specialTokensFile, &settings.Names))
		if content := p.files[addedTokensFile]; content != nil && settings.AddTokens(content) != nil {
			err = fmt.Errorf("%s: it is damaged", addedTokensFile)
		}
	}
	if err != nil {
		return err
	}
	file := tokenizerFile
	if p.files[file] != nil {
		p.tokenizer, err = tokenizer.Parse(p.files[file], settings.Settings)
	} else {
		if file = vocabularyFile; strings.HasPrefix(config.Type, "qwen") {
			settings.Class = "Qwen2Tokenizer"
		}
		p.tokenizer, err = tokenizer.ParsePair(p.files[file], p.files[mergesFile], settings.Settings)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	p.names, p.endings = settings.Names, slices.Concat(p.end, generation.End)
	if id, ok := p.tokenizer.ID(p.names.End.String()); ok {
		p.endings = slices.Insert(p.endings, 0, id)
	}
	p.endings = slices.DeleteFunc(p.endings, func(id int) bool { return id < 0 || id >= p.vocabulary })
	p.stops = sync.OnceValue(func() []int {
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.endings, p.replyEnd()))))
	})
	return p.findTemplates(settings.Template)
}

// decode reads a file of JSON, if the model has it.
func (f files) decode(name string, into any) error {
	if f[name] == nil {
		return nil
	} else if err := decode(f[name], into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// findTemplates takes the template in its own file, or else the one or the named ones in the tokenizer's settings.
func (p *Pretrained) findTemplates(setting json.RawMessage) error {
	type named struct {
		Name     string `json:"name"`
		Template string `json:"template"`
	}
	list, file := []named{{Name: "default"}}, settingsFile
	if content := p.files[templateFile]; content != nil {
		list[0].Template, file = string(content), templateFile
	} else if setting != nil && json.Unmarshal(setting, &list[0].Template) != nil && json.Unmarshal(setting, &list) != nil {
		return errors.New(settingsFile + ": it is damaged: chat_template is neither a text nor a list of named ones")
	}
	p.templates = map[string]*chatTemplate{}
	for _, t := range list {
		if t.Template != "" {
			p.templates[t.Name] = &chatTemplate{file, t.Template, sync.OnceValues(func() (*chat.Template, error) { return chat.Compile(t.Template) })}
		}
	}
	return nil
}
