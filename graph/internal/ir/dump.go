package ir

import (
	"fmt"
	"strings"
)

// Dump lists the instructions, one to a line.
func (c *Code) Dump() string {
	var out strings.Builder
	phase := Setup - 1
	for _, v := range c.Values {
		if v.Op == OpInput || v.Op == OpConst {
			continue
		}
		if v.Phase != phase {
			phase = v.Phase
			out.WriteString([]string{"setup:\n", "forward:\n", "backward:\n"}[phase-Setup])
		}
		margin := "  "
		if v.Chain != nil && len(v.Chain.Values) > 1 {
			margin = "│ "
			if v == v.Chain.Values[0] {
				margin = "┌ "
			} else if v.Last() {
				margin = "└ "
			}
		}
		args := make([]string, len(v.Args))
		for i, w := range v.Args {
			args[i] = w.String()
		}
		fmt.Fprintf(&out, "%s%s%v = %s(%s) → %s\n", margin, v.name(), v.Shape, v.Mnemonic(), strings.Join(args, ", "), v.home())
	}
	return out.String()
}

func (v *Value) name() string {
	switch {
	case v.Op == OpInput:
		return v.Slot.Name
	case len(v.Data) == 1:
		return fmt.Sprintf("%.6g", v.Data[0])
	case v.Op == OpConst:
		return fmt.Sprint("const", v.ID)
	}
	return fmt.Sprint("v", v.ID)
}

// Mnemonic names what v does.
func (v *Value) Mnemonic() string {
	switch v.Op {
	case OpUnary:
		return strings.ToLower(v.Unary.String())
	case OpBinary:
		return strings.ToLower(v.Binary.String())
	case OpCall:
		return "call " + v.Label
	}
	return v.Op.String()
}

func (v *Value) home() string {
	switch {
	case v.Slot != nil:
		return v.Slot.Name
	case v.Boxed():
		return v.Foreign.Name()
	case v.Scratch:
		return fmt.Sprint("tiles+", v.Offset)
	}
	return fmt.Sprint("memory+", v.Offset)
}

// String shows a view as its base and, unless it reads that in order, its
// offset and each axis as extent:stride.
func (w View) String() string {
	if w.Entire() || len(w.Base.Data) == 1 {
		return w.Base.name()
	}
	w = w.Squeeze()
	axes := make([]string, len(w.Shape))
	for i := range axes {
		axes[i] = fmt.Sprintf("%d:%d", w.Shape[i], w.Strides[i])
	}
	if w.Offset != 0 {
		return fmt.Sprintf("%s+%d[%s]", w.Base.name(), w.Offset, strings.Join(axes, " "))
	}
	return fmt.Sprintf("%s[%s]", w.Base.name(), strings.Join(axes, " "))
}
