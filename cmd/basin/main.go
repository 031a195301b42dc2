// Basin trains Gorgonia models and compares solvers. Run "basin help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to save its work and return; a second one kills it.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, newRootCommand()))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "basin",
		Short:         "Train Gorgonia models and compare solvers",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newCompareCommand(),
		newStudyCommand(),
		newTrainCommand(),
		newFinetuneCommand(),
		newGenerateCommand(),
		newPredictCommand(),
		newExportCommand(),
		newListCommand(),
	)
	return root
}

// execute runs a command line and returns its exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	// Whatever cobra refuses before a command starts is wrong usage.
	started := false
	var watch func(*cobra.Command)
	watch = func(c *cobra.Command) {
		if run := c.RunE; run != nil {
			c.RunE = func(c *cobra.Command, args []string) error { started = true; return run(c, args) }
		}
		for _, sub := range c.Commands() {
			watch(sub)
		}
	}
	watch(root)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		fmt.Fprintln(root.ErrOrStderr(), "basin: interrupted")
		return exitInterrupted
	}
	fmt.Fprintln(root.ErrOrStderr(), "basin:", printable(inFlags(strings.TrimSpace(err.Error()))))
	if !started || errors.As(err, new(usageError)) {
		fmt.Fprintf(root.ErrOrStderr(), "Run '%s --help' for usage.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// A usageError is a mistake on the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// usage marks err, if there is one, as a mistake on the command line.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// printable keeps text from a user's file from controlling the terminal.
func printable(text string) string { return strings.Map(printableRune, text) }

func printableRune(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}
