package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/basinopt/basin/train/finetune"
)

// rewardFlags have "finetune" maximise a score of the model's own answers.
type rewardFlags struct {
	name, command string
	limit         int
	timeout       time.Duration

	arguments []string
	program   *finetune.RewardProgram
}

// rewardCommand is the one flag that a run does not inherit: a folder from elsewhere must not start a program.
const rewardCommand = "reward-command"

func (f *rewardFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(once(&f.name), "reward", "maximise a score of the model's own answers against the target: `exact|number|f1`, or accuracy with --words")
	flags.Var(once(&f.command), rewardCommand, "maximise the scores of a `program`, which reads a line of JSON for each answer and writes a number")
	flags.DurationVar(&f.timeout, "reward-timeout", 30*time.Second, "time that the program may take for one answer")
	flags.IntVar(&f.limit, "max-new-tokens", 0, "with a reward, the most `tokens` in an answer (default 32, or for exact and f1 twice the longest target)")
}

// parse returns nil if there is no reward. A program's is ready after start.
func (f *rewardFlags) parse(command *cobra.Command, earlier earlierRun, words []finetune.Word) (_ *finetune.Reward, err error) {
	given := command.Flags().Changed
	switch was := notedValues(earlier.Notes, rewardCommand); {
	case was != nil && !given(rewardCommand):
		return nil, fmt.Errorf("the run in --out was scored by a program, which basin starts only if you name it; add --%s %s", rewardCommand, shellquote.Join(was...))
	case given("reward") && given(rewardCommand):
		return nil, errors.New("give --reward or --reward-command, not both")
	case given("reward-timeout") && (!given(rewardCommand) || f.timeout <= 0):
		return nil, errors.New("--reward-timeout is for --reward-command, and must be a positive time, such as 2m")
	case given("max-new-tokens") && (!given("reward") && !given(rewardCommand) || f.limit < 1):
		return nil, errors.New("--max-new-tokens is for --reward or --reward-command, and must be at least 1")
	case !given("reward") && !given(rewardCommand):
		return nil, nil
	}
	reward := &finetune.Reward{Name: f.name, Limit: f.limit}
	if given(rewardCommand) {
		if f.arguments, err = shellquote.Split(f.command); err != nil || len(f.arguments) == 0 {
			return nil, fmt.Errorf("--%s takes a program with its arguments: %w", rewardCommand, cmp.Or(err, errors.New("it is empty")))
		}
		reward.Name, reward.Score = shellquote.Join(f.arguments...), func(a finetune.Answer) (float64, error) { return f.program.Score(a) }
	}
	return reward, reward.Check(words)
}

// start starts any program, and returns the function that ends it.
func (f *rewardFlags) start(command *cobra.Command) (stop func(), err error) {
	if f.arguments == nil {
		return func() {}, nil
	}
	f.program, err = finetune.StartRewardProgram(command.Context(), f.arguments, f.timeout, command.ErrOrStderr())
	return func() { f.program.Close() }, err
}
