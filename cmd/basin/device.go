package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/graph"
)

// deviceFlags choose what a command computes on.
type deviceFlags struct {
	choice deviceChoice
	tf32   bool

	reported []string // fallbacks
}

// A deviceChoice is the value of --device.
type deviceChoice struct {
	gpu, numbered bool
	card          int
}

func (*deviceChoice) Type() string { return "string" }

func (c *deviceChoice) String() string {
	switch {
	case c.numbered:
		return fmt.Sprint("cuda:", c.card)
	case c.gpu:
		return "cuda"
	}
	return "cpu"
}

func (c *deviceChoice) Set(text string) error {
	name, number, numbered := strings.Cut(strings.ToLower(text), ":")
	card, err := strconv.ParseUint(number, 10, 16)
	if name != "cuda" && (name != "cpu" || numbered) || numbered && err != nil {
		return errors.New("give cpu, cuda, or a card as in cuda:1")
	}
	*c = deviceChoice{name == "cuda", numbered, int(card)}
	return nil
}

func (f *deviceFlags) addTo(command *cobra.Command) {
	command.Flags().Var(&f.choice, "device", "`cpu|cuda|cuda:N`, where cuda is an NVIDIA GPU and N the number of a card")
	command.Flags().BoolVar(&f.tf32, "tf32", false, "on a GPU, make float32 products faster by rounding their operands to 11 bits")
}

func (f *deviceFlags) isGPU() bool { return f.choice.gpu }

// open returns nil for the CPU. Unless a card was named, it takes the nth, counting round them.
func (f *deviceFlags) open(nth int) (*graph.Device, error) {
	if !f.isGPU() {
		return nil, nil
	}
	d, err := openGPU(f.choice, nth, f.tf32)
	if err != nil {
		return nil, fmt.Errorf("%w\nTo run without a GPU, give --device cpu", err)
	}
	return d, nil
}

// using runs a command's work on its device, and tells what ran elsewhere.
func (f *deviceFlags) using(command *cobra.Command, nth int, work func(*graph.Device) error) error {
	if f.tf32 && !command.Flags().Changed("device") {
		return usage(errors.New("--tf32 is for --device cuda"))
	}
	d, err := f.open(nth)
	if err != nil {
		return err
	} else if d != nil {
		fmt.Fprintf(command.ErrOrStderr(), "Running on %v.\n", d)
	}
	err = work(d)
	f.report(command.ErrOrStderr(), d)
	if command.Context().Err() != nil {
		return err // work that was cut short may still be using the device
	}
	return cmp.Or(err, d.Close())
}

// report names the ops that a GPU leaves to the CPU, unless it has named them all before.
func (f *deviceFlags) report(w io.Writer, d *graph.Device) {
	if all := d.Fallbacks(); !slices.Equal(all, f.reported) {
		f.reported = all
		fmt.Fprintf(w, "These ops have no kernel for the GPU, and run on the CPU: %s.\n", printable(strings.Join(all, ", ")))
	}
}
