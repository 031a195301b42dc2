// Package chat runs a model's chat template as transformers does, within limits on time and size.
//
// The Jinja library has no statement that opens a file. It has no limits either, and differs from Python's in a few
// rules, so a template is first rewritten to call the functions here.
package chat

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ardanlabs/jinja"
)

// Limits far above what a real template needs.
const (
	maxSource  = 256 << 10 // bytes
	maxValue   = 32 << 20  // bytes of one value, and of the result
	maxWork    = 512 << 20 // bytes of all the values together
	maxNesting = 100       // of brackets, values and calls
	maxRange   = 100_000
	maxTime    = 5 * time.Second
)

// These characters enclose what a template puts in {% generation %}. Unicode keeps them for such use within a program.
const (
	BeginReply = "\uFDD0"
	EndReply   = "\uFDD1"
)

// A Template is safe for concurrent use.
type Template struct {
	// MarksReplies tells that it has {% generation %}.
	MarksReplies bool

	compiled *jinja.Template
	texts    []jinja.Value
	timeout  time.Duration
}

// Compile reads a template. Its errors, and those of Render, have the template's line.
func Compile(source string) (*Template, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("its %d bytes are past the limit of %d", len(source), maxSource)
	}
	var r rewriter
	rewritten, err := r.rewrite(source)
	if err != nil {
		return nil, err
	}
	compiled, err := jinja.Compile(rewritten)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return &Template{MarksReplies: r.marksReplies, compiled: compiled, texts: r.texts, timeout: maxTime}, nil
}

// Render runs the template, for which the time is now. It changes none of the variables.
func (t *Template) Render(variables map[string]jinja.Value, now time.Time) (string, error) {
	r := &run{now: now}
	scope := r.functions()
	maps.Copy(scope, variables)
	maps.Copy(scope, r.guards())
	scope["__text"] = jinja.NewList(t.texts)
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if p := recover(); p != nil { // the library trusts the types of some arguments
				err = fmt.Errorf("%v", p)
			}
			done <- err
		}()
		text, err = t.compiled.RenderValues(scope)
	}()
	// Counting ticks, unlike a deadline, forgives the time for which the process was suspended.
	const ticks = 20
	ticker := time.NewTicker(t.timeout / ticks)
	defer ticker.Stop()
	for range ticks {
		select {
		case <-ticker.C:
		case err := <-done:
			if err != nil {
				return "", fmt.Errorf("line %d: %w", r.line.Load(), err)
			}
			return text, nil
		}
	}
	r.abandoned.Store(true)
	return "", fmt.Errorf("line %d: it is still running after %v", r.line.Load(), t.timeout)
}

// A run is the state of one rendering.
type run struct {
	now                  time.Time
	line                 atomic.Int64
	abandoned            atomic.Bool
	depth, work, written int
}

type (
	arguments = []jinja.Value
	keywords  = map[string]jinja.Value
)

var errTooLarge = fmt.Errorf("it makes text past the limit of %d bytes, or values nested over %d deep", maxValue, maxNesting)

// guards returns the functions that the rewriter has a template call. Most return their first argument.
func (r *run) guards() map[string]jinja.Value {
	guard := func(check func(arguments, keywords) error) jinja.Value {
		return jinja.NewCallable("", func(a arguments, k keywords) (jinja.Value, error) {
			if r.abandoned.Load() {
				return a[0], errors.New("abandoned")
			}
			return a[0], check(a, k)
		})
	}
	return map[string]jinja.Value{
		"__line": guard(func(a arguments, _ keywords) error {
			r.line.Store(a[1].AsInt())
			return nil
		}),
		"__nest": guard(func(a arguments, _ keywords) error {
			if r.depth += int(a[1].AsInt()); r.depth > maxNesting {
				return fmt.Errorf("its macros call each other over %d deep", maxNesting)
			}
			return nil
		}),
		// __value takes a value and, if it is about to be stored in a namespace, that.
		"__value": guard(func(a arguments, _ keywords) error {
			var home *jinja.Dict
			if len(a) > 1 && a[1].IsDict() {
				home = a[1].AsDict()
			}
			n := size(a[0], home, maxValue, maxNesting)
			if a[0].IsString() {
				r.work += n
			}
			if n > maxValue || r.work > maxWork {
				return errTooLarge
			}
			return nil
		}),
		// __product takes the operands of something whose result may be as large as the product of their sizes.
		"__product": guard(func(a arguments, k keywords) error {
			product, factor := weight(a[0]), 1.0
			for _, v := range a[1:] {
				factor = max(factor, weight(v))
			}
			for _, v := range k {
				factor = max(factor, weight(v))
			}
			if arithmetic := a[0].IsNumber() && len(a) == 2 && a[1].IsNumber(); product*factor > maxWork && !arithmetic {
				return errTooLarge
			}
			return nil
		}),
		"__print": jinja.NewCallable("", func(a arguments, _ keywords) (jinja.Value, error) {
			if size(a[0], nil, maxValue, maxNesting) > maxValue {
				return a[0], errTooLarge
			}
			text := str(a[0])
			if r.written += len(text); r.written > maxValue {
				return a[0], errTooLarge
			}
			return jinja.NewString(text), nil
		}),
	}
}

// weight is a value's size, or for a number the number.
func weight(v jinja.Value) float64 {
	if v.IsInt() {
		return float64(v.AsInt())
	}
	return float64(size(v, nil, maxValue, maxNesting))
}

// size returns about the bytes of a value. It stops at a result above most, which it also gives for a value that is
// too deep or holds home.
func size(v jinja.Value, home *jinja.Dict, most, depth int) (n int) {
	var items []jinja.Value
	switch {
	case v.IsString():
		return 1 + len(v.AsString())
	case depth == 0 || v.IsDict() && v.AsDict() == home:
		return most + 1
	case v.IsList():
		items = v.AsList().Items
	case v.IsDict():
		for key, item := range v.AsDict().Data {
			n, items = n+len(key), append(items, item)
		}
	}
	n += 8
	for i := 0; i < len(items) && n <= most; i++ {
		n += size(items[i], home, most-n, depth-1)
	}
	return n
}

// functions returns those of transformers that the library lacks, or has in another form.
func (r *run) functions() map[string]jinja.Value {
	return map[string]jinja.Value{
		"__tojson": jinja.NewCallable("tojson", toJSON),
		"__string": jinja.NewCallable("string", func(a arguments, _ keywords) (jinja.Value, error) { return jinja.NewString(str(a[0])), nil }),
		"range":    jinja.NewCallable("range", countUp),
		"strftime_now": jinja.NewCallable("strftime_now", func(a arguments, _ keywords) (jinja.Value, error) {
			text, err := strftime(r.now, a[0].AsString())
			return jinja.NewString(text), err
		}),
	}
}

func countUp(a arguments, _ keywords) (jinja.Value, error) {
	from, to, step := int64(0), a[0].AsInt(), int64(1)
	if len(a) > 1 {
		from, to = to, a[1].AsInt()
	}
	if len(a) > 2 {
		step = a[2].AsInt()
	}
	var items []jinja.Value
	for i := from; step >= 0 && i < to || step < 0 && i > to; i += step {
		if items = append(items, jinja.NewInt(i)); len(items) > maxRange {
			return jinja.None(), fmt.Errorf("a range is past the limit of %d numbers", maxRange)
		}
	}
	return jinja.NewList(items), nil
}

func strftime(now time.Time, format string) (string, error) {
	layouts := map[byte]string{
		'Y': "2006", 'y': "06", 'm': "01", 'B': "January", 'b': "Jan", 'd': "02", 'A': "Monday", 'a': "Mon",
		'H': "15", 'I': "03", 'M': "04", 'S': "05", 'p': "PM", '%': "%",
	}
	var text strings.Builder
	for {
		before, rest, found := strings.Cut(format, "%")
		if text.WriteString(before); !found {
			return text.String(), nil
		} else if rest == "" || layouts[rest[0]] == "" {
			return "", fmt.Errorf("strftime_now does not know %%%.1s", rest)
		}
		text.WriteString(now.Format(layouts[rest[0]]))
		format = rest[1:]
	}
}
