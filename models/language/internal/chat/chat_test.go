package chat

import (
	"strings"
	"testing"
	"time"
)

func render(source string, timeout time.Duration) (string, error) {
	variables, err := Parse([]byte(`{"x": {"b": [1.0, 1e-7, null, true], "a": "<é>'\n"}}`), func(s string) string { return s })
	if err != nil {
		return "", err
	}
	t, err := Compile(source)
	if err != nil {
		return "", err
	}
	t.timeout = timeout
	return t.Render(variables.AsDict().Data, time.Date(2025, time.March, 4, 0, 0, 0, 0, time.UTC))
}

// The results are those of Python's Jinja, in the environment of transformers.
func TestRulesInWhichTheLibraryDiffers(t *testing.T) {
	for source, want := range map[string]string{
		"a {{ 1 }}{{- 2 }}{% if x %}{% endif %}\n\nb\r\n":                "a 12\nb",
		"a\n  {%+ if x +%}\n b{# c #}\n  {% endif %}":                    "a\n  \n b",
		`{{ 'a' "b\r\u00e9\d" }}{{ none }}{{ y }}{{ '}}' }}`:             "ab\ré\\dNone}}",
		"{% for i in [1, 2] %}{{ y }}{% set y = i %}{{ y }}{% endfor %}": "12",
		"{{ x }}": `{'b': [1.0, 1e-07, None, True], 'a': "<é>'\n"}`,
		"{{ x | tojson(indent=1, sort_keys=true, ensure_ascii=true) }}":                       "{\n \"a\": \"<\\u00e9>'\\n\",\n \"b\": [\n  1.0,\n  1e-07,\n  null,\n  true\n ]\n}",
		"{{ 'ab' * (x.b | length - 2) ~ 7 % 4 * 2 }} {{ 'a'.replace('a', 'b') is sequence }}": "abab6 True",
		"{{ strftime_now('%d %b %Y, 1%%') }} {{ range(3, 0, -2) | join('.') }}":               "04 Mar 2025, 1% 3.1",
	} {
		if got, err := render(source, maxTime); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestLimitsAndMistakes(t *testing.T) {
	const doubling = "{% set n = namespace(v=START) %}{% for i in range(99) %}{% set n.v = NEXT %}{% endfor %}"
	double := func(start, next string) string {
		return strings.NewReplacer("START", start, "NEXT", next).Replace(doubling)
	}
	for source, want := range map[string]string{
		"\n{% include 'config.json' %}":                   `line 2: a chat template has no statement "include"`,
		"{{ x.__class__ }}":                               "begins with __",
		"{{ x.b.append(1) }}":                             "not callable",
		"\n{{ 'a }}":                                      "line 2: {{ or a quote in it is not closed",
		"{{ 1\n}}\n{{ 1 + }}{% endif %}":                  "line 3: endif ends no if",
		"{#\n#}\n{{ 1 2 }}":                               "line 3: ",
		"{{ range('a') }}":                                "line 1: ",
		"{{ range(999999999) }}":                          "a range is past the limit",
		"{{ 'a' * 100000 * 100000 }}":                     "past the limit",
		"{{ ('a' * 99999).replace('a', 'b' * 99999) }}":   "past the limit",
		double("'a'", "n.v + n.v"):                        "past the limit",
		double("1", "[n.v, n.v]"):                         "past the limit",
		double("1", "n"):                                  "past the limit",
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "call each other over 100 deep",
		"{{ " + strings.Repeat("(", 200) + " }}":          "nested over 100 deep",
		strings.Repeat("a", maxSource+1):                  "past the limit",
	} {
		if _, err := render(source, time.Minute); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %s", source, err, want)
		}
	}
	endless := "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}"
	if _, err := render(endless, 20*time.Millisecond); err == nil || !strings.Contains(err.Error(), "still running") {
		t.Error(err)
	}
}
