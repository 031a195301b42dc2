package neon

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
)

// A register is virtual until its function is finished.
type register struct {
	vector      bool
	first, last int // the instructions between which it is live
	number      int
}

func general() *register { return &register{first: -1} }
func vector() *register  { return &register{vector: true, first: -1} }

// An instruction is a line of assembly in which each @ stands for the number of the next register.
type instruction struct {
	text      string
	registers []*register
	opcode    uint32 // if set, text is Arm's syntax for this WORD, and the registers are its Rd, Rn and Rm
	copies    bool   // the first register becomes a copy of the second
}

// A function is the body of one routine.
type function struct {
	signature *gotypes.Signature
	code      []instruction
	loops     [][2]int // the first and last instruction of each, inner ones first
	labels    int
	pool      *register // holds the address of the constants, if any is used
}

// routine emits the function for a field of the table.
func (t element) routine(field string, body func()) {
	symbol, signature := t.set.Routine(t.Float, field)
	parsed, err := gotypes.ParseSignature(signature)
	if err != nil {
		panic(err)
	}
	t.function = function{signature: parsed, pool: general()}
	t.op("MOVD $constants<>(SB), R@", t.pool)
	body()
	t.op("RET")
	if err := t.allocate(); err != nil {
		t.err = errors.Join(t.err, fmt.Errorf("%s: %w", symbol, err))
	}
	if t.pool.last == 0 {
		t.code = t.code[1:]
	}
	fmt.Fprintf(&t.text, "\n// %s\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", strings.Replace(signature, "func", "func "+symbol, 1), symbol, parsed.Bytes())
	for _, i := range t.code {
		t.text.WriteString(i.line())
	}
}

func (i instruction) line() string {
	text, word := i.text, i.opcode
	for n, r := range i.registers {
		text = strings.Replace(text, "@", strconv.Itoa(r.number), 1)
		if i.opcode != 0 {
			word |= uint32(r.number) << []int{0, 5, 16}[n]
		}
	}
	switch {
	case i.copies && i.registers[0].number == i.registers[1].number:
		return ""
	case i.opcode != 0:
		return fmt.Sprintf("\tWORD $0x%08x // %s\n", word, text)
	case strings.HasSuffix(text, ":"):
		return text + "\n"
	}
	return "\t" + text + "\n"
}

func (f *function) emit(i instruction) {
	for _, r := range i.registers {
		if r.last = len(f.code); r.first < 0 {
			r.first = r.last
		}
	}
	f.code = append(f.code, i)
}

// op emits an instruction that Go's assembler knows.
func (f *function) op(text string, registers ...*register) {
	f.emit(instruction{text: text, registers: registers})
}

// word emits an instruction by its encoding.
func (f *function) word(opcode uint32, text string, registers ...*register) {
	f.emit(instruction{text: text, registers: registers, opcode: opcode})
}

// allocate numbers the registers in one scan. One that enters a loop stays live to the loop's end.
func (f *function) allocate() error {
	var all []*register // in the order of their first use
	for at, i := range f.code {
		for _, r := range i.registers {
			if r.first == at && !slices.Contains(all, r) {
				all = append(all, r)
			}
		}
	}
	for _, loop := range f.loops {
		for _, r := range all {
			if r.first < loop[0] && r.last >= loop[0] {
				r.last = max(r.last, loop[1])
			}
		}
	}
	holders := map[bool]*[32]*register{false: {}, true: {}}
	for _, r := range all {
		held := holders[r.vector]
		free := func(n int) bool {
			reserved := !r.vector && (n == 18 || n > 26) // by the platform and by Go
			return !reserved && (held[n] == nil || held[n].last <= r.first && held[n].first < r.first)
		}
		if i := f.code[r.first]; i.copies && free(i.registers[1].number) {
			r.number = i.registers[1].number
		}
		for !free(r.number) {
			if r.number++; r.number == len(held) {
				return errors.New("out of registers")
			}
		}
		held[r.number] = r
	}
	return nil
}
