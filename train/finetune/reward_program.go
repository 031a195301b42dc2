package finetune

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A RewardProgram is a running program that scores answers. For each it reads an [Answer] as one line of JSON, and
// writes a line with a number. It is safe for concurrent use.
type RewardProgram struct {
	mutex   sync.Mutex
	name    string
	timeout time.Duration
	done    <-chan struct{} // of the caller's context
	cause   func() error

	input  io.WriteCloser
	lines  chan string // closed with its output
	exited chan struct{}
	status error // once it has exited
	kill   context.CancelFunc
	err    error // the first, after which it is asked no more
}

// lastWords is how long a program may take to exit once its input or output has closed.
const lastWords = 2 * time.Second

// StartRewardProgram starts a program with its arguments, without a shell. It may take the timeout for each answer.
// What it writes to its standard error goes to stderr. Call Close to end it.
func StartRewardProgram(ctx context.Context, arguments []string, timeout time.Duration, stderr io.Writer) (_ *RewardProgram, err error) {
	if len(arguments) == 0 || timeout <= 0 {
		return nil, errors.New("a reward program needs a name, and a positive time to answer in")
	}
	p := &RewardProgram{name: arguments[0], timeout: timeout, done: ctx.Done(), cause: ctx.Err, lines: make(chan string, 1), exited: make(chan struct{})}
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	command := exec.CommandContext(alive, arguments[0], arguments[1:]...)
	output, written := io.Pipe()
	// Python would otherwise hold its replies back in a buffer.
	command.Env, command.Stdout, command.Stderr, command.WaitDelay = append(os.Environ(), "PYTHONUNBUFFERED=1"), written, stderr, lastWords/2
	isolate(command)
	if p.input, err = command.StdinPipe(); err == nil {
		err = command.Start()
	}
	if p.kill = kill; err != nil {
		kill()
		return nil, fmt.Errorf("the reward program cannot start: %w", err)
	}
	go func() {
		p.status = command.Wait()
		written.Close()
		close(p.exited)
	}()
	go p.read(alive, output)
	return p, nil
}

func (p *RewardProgram) read(ctx context.Context, output io.ReadCloser) {
	defer close(p.lines)
	defer output.Close()
	for reader := bufio.NewReader(output); ; {
		line, _, err := reader.ReadLine() // a very long one comes in pieces
		if err != nil {
			return
		}
		select {
		case p.lines <- string(line):
		case <-ctx.Done():
			return
		}
	}
}

// Score asks the program. It serves as the Score of a [Reward].
func (p *RewardProgram) Score(a Answer) (reward float64, _ error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.err == nil {
		if reward, p.err = p.ask(a); p.err != nil {
			p.err = fmt.Errorf("the reward program %s %w", p.name, p.err)
			p.kill()
		}
	}
	return reward, p.err
}

func (p *RewardProgram) ask(a Answer) (float64, error) {
	select {
	case line, open := <-p.lines:
		return 0, p.unasked(line, open)
	default:
	}
	request, err := json.Marshal(a)
	if err != nil {
		return 0, fmt.Errorf("cannot be sent the row: %w", err)
	}
	// A program that does not read would block the write. It then gives no reply either, which says more.
	go func() { _, _ = p.input.Write(append(request, '\n')) }()
	select {
	case line, open := <-p.lines:
		if !open {
			return 0, p.unasked(line, open)
		}
		reward, err := strconv.ParseFloat(strings.TrimSpace(line), 64)
		if err != nil || math.IsNaN(reward) || math.IsInf(reward, 0) {
			return 0, fmt.Errorf("replied %.100q, and not a finite number; anything else belongs on its standard error", line)
		}
		return reward, nil
	case <-time.After(p.timeout):
		return 0, fmt.Errorf("gave no reply in %v; it must write a line for each line that it reads, and flush it, or be given a longer time-out", p.timeout)
	case <-p.done:
		return 0, fmt.Errorf("was left waiting: %w", p.cause())
	}
}

// unasked describes a line that no answer called for, or the end of the output.
func (p *RewardProgram) unasked(line string, open bool) error {
	if open {
		return fmt.Errorf("wrote %.100q unasked; it must write exactly one line for each that it reads", line)
	}
	<-p.exited
	if p.status != nil {
		return fmt.Errorf("died: %w", p.status)
	}
	return errors.New("ended too soon; it must go on reading lines until there are no more")
}

// Close ends the program's input, and kills the program unless it then exits.
func (p *RewardProgram) Close() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.input.Close()
	select {
	case <-p.exited:
	case <-time.After(lastWords):
	}
	p.kill()
	<-p.exited
	return nil
}
