package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// An identity is stored with every setting spelled out, so a default that changes leaves it true. One that lacks a
// setting is read as having its default, so a setting that is added orphans nothing. That default must do what the
// entry did without the setting; otherwise the entry's revision must rise.

// Identity is equal for solvers that give equal results. It is Canonical with the revision.
func (s *Solver) Identity() string {
	revision := 1
	if s.entry.revision != nil {
		revision = s.entry.revision(s.values())
	}
	return fmt.Sprintf("%s revision %d", s.Canonical(), revision)
}

// Method returns the solver's name in the catalog, without settings.
func (s *Solver) Method() string { return s.entry.Name }

// Is reports whether a Canonical that was stored, by this basin or another, is that of p.
func (p *Problem) Is(stored string) bool {
	same := func(text string) bool { return Brief(text) == Brief(stored) }
	return same(p.Canonical) || slices.ContainsFunc(p.Formerly, same)
}

// Brief returns a Canonical or an Identity without what is at its default. Two that mean the same are equally brief.
// A text that does not begin with a name of the catalog stays as it is.
func Brief(identity string) string {
	words := strings.Split(strings.TrimSuffix(identity, " revision 1"), " ")
	for i, word := range words {
		name, settings, _ := strings.Cut(word, ":")
		defaults, known := defaultPairs()[name]
		if !known && i == 0 {
			return identity
		} else if known {
			pairs := slices.DeleteFunc(strings.Split(settings, ","), func(pair string) bool { return defaults[pair] })
			words[i] = strings.TrimSuffix(name+":"+strings.Join(pairs, ","), ":")
		}
	}
	return strings.Join(words, " ")
}

func allEntries() []Entry {
	return slices.Concat(Problems(), []Entry{fileEntry(), languageEntry()}, Models(), Solvers())
}

// defaultPairs has, by an entry's name, its "setting=default" pairs.
var defaultPairs = sync.OnceValue(func() map[string]map[string]bool {
	all := map[string]map[string]bool{}
	for _, e := range allEntries() {
		all[e.Name] = map[string]bool{}
		for key, value := range e.complete() {
			all[e.Name][key+"="+value] = true
		}
	}
	return all
})

// StoredSolver returns the solver of a stored run from its Canonical. It keeps those settings whatever a problem presets.
func StoredSolver(canonical string) (*Solver, error) {
	e, given, err := lookup("solver", solverEntries(), canonical)
	if err != nil {
		return nil, err
	}
	return &Solver{Name: canonical, entry: e, given: given, stored: true}, nil
}

// NameOn returns the solver's name with the settings in which it differs from what that name alone means on p.
func (s *Solver) NameOn(p *Problem) string {
	plain, own := (&Solver{entry: s.entry}).For(p).values(), s.For(p).values()
	maps.DeleteFunc(own, func(key, value string) bool { return plain[key] == value })
	return own.format(s.entry.Name)
}
