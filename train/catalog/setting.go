// Package catalog is the registry of problems, models and solvers by name.
// Flags, study files and "basin list" all read it. A name may carry settings, as in "sgd:rate=0.01,decay=cosine".
//
// It is exported only because the command and package study both need it. The names and their settings are stable,
// but this Go API may change; a program reaches them through study.Problem and study.Solver.
package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// An Entry describes something that has a name and settings.
type Entry struct {
	Name     string    `json:"name"`
	Help     string    `json:"help"`
	Settings []Setting `json:"settings,omitempty"`
}

// A Setting is one key of an entry.
type Setting struct {
	Name string `json:"name"`
	Help string `json:"help"`
	// Default is empty where the problem or the solver itself decides.
	Default string `json:"default,omitempty"`
	// Valid describes the values that are allowed.
	Valid string `json:"valid"`
	// normalise returns the one spelling of a value, and whether it is allowed.
	normalise func(string) (string, bool)
}

func newSetting(name, help, preset, valid string, normalise func(string) (string, bool)) Setting {
	return Setting{Name: name, Help: help, Default: preset, Valid: valid, normalise: normalise}
}

func integer(name string, preset, low, high int, help string) Setting {
	return newSetting(name, help, strconv.Itoa(preset), fmt.Sprintf("a whole number from %d to %d", low, high),
		func(text string) (string, bool) {
			v, err := strconv.ParseFloat(text, 64)
			return strconv.Itoa(int(v)), err == nil && v == math.Trunc(v) && v >= float64(low) && v <= float64(high)
		})
}

func number(name string, preset, low, high float64, help string) Setting {
	return newSetting(name, help, formatNumber(preset), fmt.Sprintf("a number from %g to %g", low, high),
		func(text string) (string, bool) {
			v, err := strconv.ParseFloat(text, 64)
			return formatNumber(v), err == nil && v >= low && v <= high
		})
}

// choice makes a setting whose default is the first of its choices.
func choice(name, help string, choices ...string) Setting {
	return newSetting(name, help, choices[0], "one of "+strings.Join(choices, ", "),
		func(text string) (string, bool) { return text, slices.Contains(choices, text) })
}

// boolean makes a setting that is off by default.
func boolean(name, help string) Setting {
	return newSetting(name, help, "false", "true or false",
		func(text string) (string, bool) {
			v, err := strconv.ParseBool(cmp.Or(map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}[strings.ToLower(text)], text))
			return strconv.FormatBool(v), err == nil
		})
}

// sizes makes a setting such as 128x64.
func sizes(name, preset string, high int, help string) Setting {
	const most = 100
	each := integer(name, 1, 1, high, "")
	return newSetting(name, help, preset, fmt.Sprintf("up to %d whole numbers from 1 to %d joined by x, as in 128x64", most, high),
		func(text string) (string, bool) {
			parts, ok := strings.Split(text, "x"), true
			for i := 0; i < len(parts) && ok; i++ {
				parts[i], ok = each.normalise(parts[i])
			}
			return strings.Join(parts, "x"), ok && len(parts) <= most
		})
}

// optional removes the default, so that values.has tells whether the setting was given.
func (s Setting) optional() Setting {
	s.Default = ""
	return s
}

func formatNumber(v float64) string {
	if v == 0 {
		return "0" // also for -0
	}
	return strconv.FormatFloat(v, 'g', -1, 64)
}

// values holds checked settings in their one spelling.
type values map[string]string

func (v values) has(name string) bool  { return v[name] != "" }
func (v values) bool(name string) bool { return v[name] == "true" }
func (v values) int(name string) int   { return int(v.float(name)) }

func (v values) float(name string) float64 {
	x, _ := strconv.ParseFloat(v[name], 64) // checked when it was set; unset is 0
	return x
}

func (v values) ints(name string) (list []int) {
	for part := range strings.SplitSeq(v[name], "x") {
		if n, err := strconv.Atoi(part); err == nil {
			list = append(list, n)
		}
	}
	return list
}

// format spells a name with its settings in sorted order.
func (v values) format(name string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, key+"="+v[key])
	}
	return strings.TrimSuffix(name+":"+strings.Join(pairs, ","), ":")
}

func (e Entry) entry() Entry { return e }

// lookup finds the entry that text names, and checks the settings given with it.
func lookup[E interface{ entry() Entry }](kind string, entries []E, text string) (found E, given values, err error) {
	name, settings, _ := strings.Cut(text, ":")
	name = tidy(name)
	var names []string
	for _, e := range entries {
		if e.entry().Name == name {
			given, err = e.entry().parse(settings)
			return e, given, err
		}
		names = append(names, e.entry().Name)
	}
	return found, nil, fmt.Errorf("unknown %s %q; choose from %s", kind, name, strings.Join(names, ", "))
}

func tidy(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// parse reads "key=value,key=value".
func (e Entry) parse(text string) (values, error) {
	given := values{}
	for pair := range strings.SplitSeq(text, ",") {
		if tidy(pair) == "" {
			continue
		}
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%s: %q is not of the form setting=value (commas separate settings); %s", e.Name, pair, e.settingNames())
		}
		if given.has(tidy(key)) {
			return nil, fmt.Errorf("%s: %s is given twice", e.Name, tidy(key))
		}
		if err := e.set(given, key, value); err != nil {
			return nil, err
		}
	}
	return given, nil
}

func (e Entry) set(v values, key, value string) error {
	i := slices.IndexFunc(e.Settings, func(s Setting) bool { return s.Name == tidy(key) })
	if i < 0 {
		return fmt.Errorf("%s has no setting %q; %s", e.Name, tidy(key), e.settingNames())
	}
	s := e.Settings[i]
	normal, ok := s.normalise(tidy(value))
	if !ok {
		return fmt.Errorf("%s: %s must be %s, not %q", e.Name, s.Name, s.Valid, value)
	}
	v[s.Name] = normal
	return nil
}

func (e Entry) settingNames() string {
	if len(e.Settings) == 0 {
		return "it takes no settings"
	}
	var names []string
	for _, s := range e.Settings {
		names = append(names, s.Name)
	}
	return "its settings are " + strings.Join(names, ", ")
}

// complete returns the defaults overlaid with each layer in turn.
func (e Entry) complete(layers ...values) values {
	all := values{}
	for _, s := range e.Settings {
		if s.Default != "" {
			all[s.Name] = s.Default
		}
	}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

func describe[E interface{ entry() Entry }](entries []E) (list []Entry) {
	for _, e := range entries {
		list = append(list, e.entry())
	}
	return list
}
