package finetune

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/basinopt/basin/models/language"
)

// rewarded says how answers were generated and scored in training. Predictions are made likewise.
type rewarded struct {
	Reward      string `json:"reward,omitempty"`
	AnswerLimit int    `json:"answer_limit,omitempty"`
	OneLine     bool   `json:"one_line,omitempty"` // an answer ends with its first line, as all the targets did
}

// defaultRewardLimit leaves room for a sentence.
const defaultRewardLimit = 32

// answer returns the text of a completion, as far as it counts.
func (r rewarded) answer(p Prompt, c language.Completion) Answer {
	a := Answer{Row: p.Row, Text: p.Answer(c.Tokens), CutOff: c.CutOff}
	if r.OneLine {
		line, _, ended := strings.Cut(strings.TrimLeft(a.Text, " \t\r\n"), "\n")
		a.Text, a.CutOff = strings.TrimSuffix(line, "\r"), a.CutOff && !ended
	}
	return a
}

// soFar returns an unfinished answer, which is not CutOff if it needs no further token.
func (r rewarded) soFar(p Prompt, tokens []int) Answer {
	if strings.HasPrefix(p.lead, p.model.Decode(tokens)) {
		return Answer{CutOff: true}
	}
	return r.answer(p, language.Completion{Tokens: tokens, CutOff: true})
}

// settled drops what may be the first bytes of a character from the end of an unfinished answer.
func settled(text string) string { return strings.TrimRight(text, "\uFFFD") }

// withholdTargets takes the answers out of the records, and keeps them for a built-in reward.
func (s *sheet) withholdTargets(reward *Reward) error {
	if !reward.writes() || reward.Score != nil {
		return nil
	} else if s.Kind == plainText {
		return fmt.Errorf("%s: the reward %s compares with a target; give Job.Prompt and File.Target", s.path, reward.Name)
	}
	for i := range s.records {
		r := &s.records[i]
		if turns := r.chat.Messages; len(turns) > 0 && isReply(turns[len(turns)-1]) {
			r.answer, r.chat.Messages = turns[len(turns)-1].Content, turns[:len(turns)-1]
		} else if turns != nil {
			return s.rowError(r.row, errors.New("the conversation does not end with a reply from the assistant, which the reward would compare with"))
		}
		target := strings.TrimSpace(r.answer)
		if reward.Name == numberReward && lastNumber(target) == nil {
			return s.rowError(r.row, fmt.Errorf("the target %.60q has no number", target))
		}
		s.targets, r.answer = append(s.targets, target), ""
	}
	return nil
}

// noteReward completes the summary and the Identity. Only the training file's targets shape the answers.
func (p *Problem) noteReward(sheets []*sheet, notify func(string)) error {
	r, longest := rewarded{Reward: p.reward.kind()}, 0
	for _, s := range sheets {
		p.targets = append(p.targets, s.targets...)
	}
	if r.Reward == exactReward || r.Reward == f1Reward {
		r.OneLine = !slices.ContainsFunc(sheets[0].targets, func(target string) bool { return strings.Contains(target, "\n") })
		for _, target := range sheets[0].targets {
			ids, err := p.pretrained.Encode(language.Part{Text: " " + target, Plain: true})
			if err != nil {
				return err
			}
			longest = max(longest, len(ids)+1)
		}
	}
	if p.reward.writes() {
		r.AnswerLimit = cmp.Or(p.reward.Limit, 2*longest, defaultRewardLimit)
		notify(fmt.Sprintf("An answer may have %d tokens%s.", r.AnswerLimit, map[bool]string{true: ", and ends with its first line"}[r.OneLine]))
	}
	p.summary.rewarded = r
	p.Identity = fmt.Sprintf("reward=%s-%.8x,%s", r.Reward, sha256.Sum256(fmt.Appendf(nil, "%q %v %q", p.reward.Name, r, p.targets)), p.Identity)
	return nil
}
