package finetune

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A Reward has a job maximise a score of the model's own greedy answers, which takes a zeroth-order solver.
type Reward struct {
	// Name without a Score is a built-in reward, which compares with the target: exact, number, f1, or for a job with
	// Words accuracy. With a Score it tells the run from those of other rewards.
	Name string
	// Score returns a finite number, which is higher for a better answer. It should always give the same for the same
	// answer. A task makes one call at a time, and an error ends its run. The rows then need no target.
	Score func(Answer) (float64, error)
	// Limit is the most tokens in an answer. The default is twice the longest target's for exact and f1, and otherwise 32.
	Limit int
}

// An Answer is what a model wrote for a row.
type Answer struct {
	// Row has the row's cells, as a JSON object.
	Row  json.RawMessage `json:"row"`
	Text string          `json:"answer"`
	// CutOff says that the model had not finished at the limit.
	CutOff bool `json:"cut_off"`
}

// The built-in rewards.
const (
	exactReward    = "exact"
	numberReward   = "number"
	f1Reward       = "f1"
	accuracyReward = "accuracy"
	ownReward      = "reward" // what a summary calls any other
)

// Check returns an error if the reward does not suit a job with or without words.
func (r *Reward) Check(words []Word) error {
	switch {
	case r == nil:
	case r.Score == nil && !slices.Contains([]string{exactReward, numberReward, f1Reward, accuracyReward}, r.Name):
		return fmt.Errorf("there is no reward %.60q; choose from exact, number, f1 and accuracy", r.Name)
	case r.kind() == accuracyReward && len(words) == 0:
		return errors.New("the reward accuracy scores a choice, so it needs words to choose from; for a written answer, use exact")
	case r.kind() != accuracyReward && len(words) > 0:
		return errors.New("a choice among words takes the reward accuracy; the others score a written answer")
	case r.Limit < 0 || r.Limit > 0 && len(words) > 0:
		return errors.New("the limit of an answer must be at least 1 token, and a choice among words takes none")
	}
	return nil
}

// kind is the name of a built-in reward, or ownReward. It is empty for no reward.
func (r *Reward) kind() string {
	switch {
	case r == nil:
		return ""
	case r.Score != nil:
		return ownReward
	}
	return r.Name
}

// writes reports whether the model writes answers, which are then not part of the rows' tokens.
func (r *Reward) writes() bool { return r != nil && r.kind() != accuracyReward }

// score applies the reward to an answer.
func (r *Reward) score(a Answer, target string) (float64, error) {
	var right bool
	switch r.kind() {
	case ownReward:
		return r.Score(a)
	case f1Reward:
		return f1(a.Text, target), nil
	case exactReward:
		right = !a.CutOff && strings.TrimSpace(a.Text) == target
	case numberReward:
		number := lastNumber(a.Text)
		right = number != nil && number.Cmp(lastNumber(target)) == 0
	}
	if right {
		return 1, nil
	}
	return 0, nil
}

// hopeless reports whether an answer that begins so must score nothing, whatever follows.
func (r *Reward) hopeless(start, target string) bool {
	return r.kind() == exactReward && !strings.HasPrefix(target, strings.TrimSpace(settled(start)))
}

// A sign or a leading point belongs to a number unless it comes straight after a word, as in 10-3 or "is...5".
var numbers = regexp.MustCompile(`(?:\B-)?(?:(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\B\.\d+)(?:[eE][-+]?\d{1,3}\b)?`)

// lastNumber returns nil if the text has none. Commas may group thousands.
func lastNumber(text string) *big.Rat {
	all := numbers.FindAllString(strings.NewReplacer("−", "-", "...", " ", "..", " ").Replace(text), -1)
	if all == nil {
		return nil
	}
	number, _ := new(big.Rat).SetString(strings.ReplaceAll(all[len(all)-1], ",", ""))
	return number
}

// f1 is the harmonic mean of the share of the answer's words that the target has, and the reverse.
// Case and punctuation do not count. A character of Chinese or Japanese is a word.
func f1(answer, target string) float64 {
	given, wanted := wordsOf(answer), wordsOf(target)
	if len(wanted) == 0 && strings.TrimSpace(answer) == target {
		return 1
	}
	left, shared := map[string]int{}, 0
	for _, word := range wanted {
		left[word]++
	}
	for _, word := range given {
		if left[word]--; left[word] >= 0 {
			shared++
		}
	}
	return 2 * float64(shared) / float64(max(1, len(given)+len(wanted)))
}

func wordsOf(text string) []string {
	var spaced strings.Builder
	for _, r := range strings.ToLower(text) {
		switch {
		case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana):
			spaced.WriteString(" " + string(r) + " ")
		case unicode.IsPunct(r):
			spaced.WriteByte(' ')
		default:
			spaced.WriteRune(r)
		}
	}
	return strings.Fields(spaced.String())
}
