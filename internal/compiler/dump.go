package compiler

import (
	"fmt"
	"strings"

	"github.com/basinopt/basin/internal/dense"
)

// Dump lists the program's instructions, one to a line.
func (p *Program[T]) Dump() string {
	var out strings.Builder
	phase := Phase(-1)
	for _, v := range p.values {
		if v.op == opInput || v.op == opConst {
			continue
		}
		if v.phase != phase {
			phase = v.phase
			out.WriteString([]string{"forward:\n", "backward:\n"}[phase])
		}
		margin := "  "
		if v.chain != nil {
			margin = "│ "
			if v == v.chain.values[0] {
				margin = "┌ "
			} else if v.last() {
				margin = "└ "
			}
		}
		args := make([]string, len(v.args))
		for i, w := range v.args {
			args[i] = w.String()
		}
		fmt.Fprintf(&out, "%s%s%v = %s(%s) → %s\n", margin, v.name(), v.shape, v.mnemonic(), strings.Join(args, ", "), v.home())
	}
	total := 0
	for _, size := range p.sizes {
		total += size
	}
	fmt.Fprintf(&out, "%d buffers, %d elements of %v\n", len(p.sizes), total, dense.Dtype[T]())
	return out.String()
}

func (v *value) name() string {
	switch {
	case v.op == opInput:
		return v.slot.name
	case len(v.data) == 1:
		return fmt.Sprintf("%.6g", v.data[0])
	case v.op == opConst:
		return fmt.Sprint("const", v.id)
	}
	return fmt.Sprint("v", v.id)
}

func (v *value) mnemonic() string {
	switch v.op {
	case opUnary:
		return strings.ToLower(v.unary.String())
	case opBinary:
		return strings.ToLower(v.binary.String())
	case opCall:
		return "call " + v.call.name
	}
	return string(v.op)
}

func (v *value) home() string {
	switch {
	case v.slot != nil:
		return v.slot.name
	case v.boxed():
		return v.foreign.Name()
	case v.scratch:
		return fmt.Sprint("tile ", v.buffer)
	}
	return fmt.Sprint("buffer ", v.buffer)
}

// String shows a view as its base and, unless it reads that in order, its
// offset and each axis as extent:stride.
func (w view) String() string {
	if w.entire() || len(w.base.data) == 1 {
		return w.base.name()
	}
	w = w.squeeze()
	axes := make([]string, len(w.shape))
	for i := range axes {
		axes[i] = fmt.Sprintf("%d:%d", w.shape[i], w.strides[i])
	}
	if w.offset != 0 {
		return fmt.Sprintf("%s+%d[%s]", w.base.name(), w.offset, strings.Join(axes, " "))
	}
	return fmt.Sprintf("%s[%s]", w.base.name(), strings.Join(axes, " "))
}
