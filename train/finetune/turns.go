package finetune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/basinopt/basin/models/language"
)

var (
	objectStart = regexp.MustCompile(`^\s*(\[\s*)?\{`)
	speaker     = regexp.MustCompile(`(?i)["'](role|from)["']\s*:\s*["'] *(system|user|assistant|human|gpt) *["']`)
	speech      = regexp.MustCompile(`["'](content|value|tool_calls)["']\s*:`)
	roleFirst   = regexp.MustCompile(`^\s*\[\s*\{\s*["']role["']`)
)

// isTurns reports whether a cell is, or tries to be, messages.
func isTurns(cell string) bool {
	return objectStart.MatchString(cell) && (speaker.MatchString(cell) || roleFirst.MatchString(cell)) && speech.MatchString(cell)
}

// turnsOrText reads a cell as messages. One that is only text is a turn of the given role.
func turnsOrText(cell, role string) ([]language.Message, error) {
	if !isTurns(cell) {
		return []language.Message{{Role: role, Content: cell}}, nil
	}
	return parseTurns(cell)
}

// parseTurns reads one message or a list, as TRL has them or with ShareGPT's names.
func parseTurns(cell string) ([]language.Message, error) {
	var turns []map[string]json.RawMessage
	if json.Unmarshal([]byte(cell), &turns) != nil && json.Unmarshal([]byte("["+cell+"]"), &turns) != nil {
		return nil, fmt.Errorf(`%.40q is not a list of messages in JSON, such as [{"role": "user", "content": "Hello"}]`, cell)
	}
	messages := make([]language.Message, len(turns))
	for i, keys := range turns {
		var err error
		if messages[i], err = parseTurn(keys); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	return messages, nil
}

func parseTurn(keys map[string]json.RawMessage) (m language.Message, err error) {
	maps.DeleteFunc(keys, func(key string, value json.RawMessage) bool {
		return string(value) == "null" || key == "tool_calls" && string(value) == "[]"
	})
	take := func(names ...string) (value json.RawMessage) {
		for _, name := range names {
			if value == nil {
				value = keys[name]
				delete(keys, name)
			}
		}
		return value
	}
	if json.Unmarshal(take("role", "from"), &m.Role) != nil {
		return m, errors.New(`it has no "role"`)
	}
	m.Role = strings.ToLower(strings.TrimSpace(m.Role))
	m.Role, m.Other = cmp.Or(map[string]string{"human": "user", "gpt": language.Assistant}[m.Role], m.Role), keys
	var pieces []struct {
		Text *string `json:"text"`
	}
	switch content := take("content", "value"); {
	case content == nil && keys["tool_calls"] == nil:
		return m, errors.New(`it has no "content"`)
	case content == nil || json.Unmarshal(content, &m.Content) == nil:
	case m.Role == "tool" || content[0] != '[' && content[0] != '{':
		m.Content = string(content)
	case json.Unmarshal(content, &pieces) != nil:
		return m, errors.New("its content is not text")
	}
	for _, piece := range pieces {
		if piece.Text == nil {
			return m, errors.New("a part of its content is not text")
		}
		m.Content += *piece.Text
	}
	return m, nil
}

// templateVariables reads the cells that TRL passes on to a chat template.
func templateVariables(tools, others string) (variables map[string]json.RawMessage, err error) {
	var list []json.RawMessage
	if others != "" && json.Unmarshal([]byte(others), &variables) != nil {
		return nil, errors.New("chat_template_kwargs is not an object in JSON")
	} else if tools != "" && json.Unmarshal([]byte(tools), &list) != nil {
		return nil, errors.New("tools is not a list in JSON")
	}
	if len(list) > 0 {
		all := map[string]json.RawMessage{"tools": json.RawMessage(tools)}
		maps.Copy(all, variables)
		return all, nil
	}
	return variables, nil
}
