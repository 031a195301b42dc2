package report

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// texSpellings needs no package and no font encoding. Braces keep a [ or * from being read as an argument.
var texSpellings = func() map[rune]string {
	spellings := map[rune]string{
		'\\': `\textbackslash{}`, '{': `\{`, '}': `\}`, '&': `\&`, '%': `\%`, '$': `\$`, '#': `\#`, '_': `\_`, '[': "{[}", ']': "{]}", '*': "{*}",
		'^': `\textasciicircum{}`, '~': `\textasciitilde{}`, '<': `\textless{}`, '>': `\textgreater{}`, '|': `\textbar{}`, '"': `\texttt{"}`, '`': "{`}",
		'–': "--", '—': "---", '“': "``", '”': "''", '‘': "{`}", '’': "'", '…': `\ldots{}`, '\u00a0': "~", '−': "$-$", '°': `$^\circ$`,
		'ß': `\ss{}`, 'ø': `\o{}`, 'Ø': `\O{}`, 'æ': `\ae{}`, 'Æ': `\AE{}`, 'œ': `\oe{}`, 'Œ': `\OE{}`, 'ł': `\l{}`, 'Ł': `\L{}`, 'ı': `\i{}`,
	}
	add := func(characters, names, form string) {
		for i, r := range []rune(characters) {
			spellings[r] = fmt.Sprintf(form, strings.Fields(names)[i])
		}
	}
	add("αβγδεζηθικλμνξπρςστυφχψωϵϕµ", "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma tau upsilon varphi chi psi omega epsilon phi mu", `$\%s$`)
	add("ΓΔΘΛΞΠΣΥΦΨΩ", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega", `$\%s$`)
	add("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "A B E Z H I K M N O P T X o", "%s")
	add("×·±≤≥≈≠→←∞∇∂√ℓ‖", "times cdot pm leq geq approx neq to gets infty nabla partial surd ell |", `$\%s$`)
	add("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0 1 2 3 4 5 6 7 8 9 -", "${}^{%s}$")
	add("₀₁₂₃₄₅₆₇₈₉", "0 1 2 3 4 5 6 7 8 9", "${}_{%s}$")
	return spellings
}()

// texAccents has the command for each combining mark.
var texAccents = map[rune]string{
	0x300: "`", 0x301: "'", 0x302: "^", 0x303: "~", 0x304: "=", 0x306: "u", 0x307: ".", 0x308: `"`, 0x30a: "r", 0x30b: "H", 0x30c: "v", 0x327: "c",
}

// word matches the text between two places where a line may break. Names such as sgd:rate=0.1,clip=2 have no spaces.
var word = regexp.MustCompile(`[^ :,=/_-]*[ :,=/_-]*`)

// texText spells a user's text in ASCII that pdflatex takes as text, and that wraps in a narrow column.
func texText(text string) string {
	const longestWord, piece = 12, 3
	var out strings.Builder
	for _, w := range word.FindAllString(text, -1) {
		if out.Len() > 0 && !strings.HasSuffix(out.String(), " ") {
			out.WriteString(`\allowbreak{}`)
		}
		characters := texCharacters(w)
		for i, character := range characters {
			if len(characters) > longestWord && i > 0 && i%piece == 0 {
				out.WriteString(`\penalty5000{}`)
			}
			out.WriteString(character)
		}
	}
	return out.String()
}

// texCharacters spells each character. One that pdflatex's fonts lack becomes its code point.
func texCharacters(text string) (characters []string) {
	for _, r := range norm.NFD.String(text) {
		spelling, special := texSpellings[r]
		switch last := len(characters) - 1; {
		case unicode.Is(unicode.Mn, r):
			if accent, ok := texAccents[r]; ok && last >= 0 && len(characters[last]) == 1 {
				characters[last] = `\` + accent + "{" + characters[last] + "}"
			}
		case special:
			characters = append(characters, spelling)
		case r < unicode.MaxASCII:
			characters = append(characters, string(r))
		default:
			characters = append(characters, fmt.Sprintf(`\allowbreak{[}U+%04X{]}\allowbreak{}`, r))
		}
	}
	return characters
}
