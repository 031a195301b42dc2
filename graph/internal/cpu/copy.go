package cpu

import "github.com/basinopt/basin/graph/internal/ir"

func (p *executable[T]) assembler(v *ir.Value) func() {
	whole, uncovered := p.dense(v.Whole()), v.Size()
	var copies []func()
	for i, place := range v.Places {
		place.Base = v
		run, dst, x := copier[T](place, v.Args[i]), p.operand(place), p.operand(v.Args[i])
		copies = append(copies, func() { run(0, dst.data(), x.data(), x.data()) })
		uncovered -= place.Size()
	}
	return func() {
		if uncovered > 0 {
			clear(whole())
		}
		for _, part := range copies {
			part()
		}
	}
}
