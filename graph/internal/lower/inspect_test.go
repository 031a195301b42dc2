package lower

import (
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
)

func TestInspectReadsGorgoniasOps(t *testing.T) {
	g := G.NewGraph()
	x := G.NewTensor(g, G.Float32, 4, G.WithName("x"), G.WithShape(2, 3, 6, 6), G.WithInit(G.Ones()))
	_, _, _, op, _ := G.BatchNorm(x, nil, nil, 0.25, 1e-5)
	if s := inspect(op).batchNorm(); s.Momentum != 0.25 || s.epsilon != 1e-5 || !*s.mode || s.Scale.Size() != 3 {
		t.Errorf("BatchNorm: %+v", s)
	}
	if p, training := inspect(must(G.Dropout(x, 0.125)).Op()).dropout(); p != 0.125 || !*training {
		t.Errorf("Dropout: %v, %v", p, *training)
	}
	if d := inspect(G.GaussianRandomNode(g, G.Float32, 1, 2, 3).Op()).draw(); d != (ir.Draw{Kind: ir.Gaussian, A: 1, B: 2}) {
		t.Errorf("random node: %+v", d)
	}
	var into G.Value
	if read := G.Read(x, &into); inspect(read.Op()).destination() != &into || operands(read)[0] != x {
		t.Error("Read's destination or operand is wrong")
	}
	cost := must(G.Sum(must(G.Square(x))))
	if grads, err := G.Grad(cost, x); err != nil || !madeByGrad(grads[0]) || madeByGrad(cost) {
		t.Errorf("gradient nodes are not told apart (%v)", err)
	}
}
