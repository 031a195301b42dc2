package layers

import "gorgonia.org/gorgonia"

// Restack cuts a sequence into steps and joins them again.
func Restack(x *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("Restack", x)
	return b.result(b.stack(b.unstack(x)))
}
