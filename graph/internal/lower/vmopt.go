package lower

import (
	"errors"
	"fmt"
	"log"
	"reflect"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// VMOptions is what some of Gorgonia's options for its machines ask for.
type VMOptions struct {
	Evaluation         bool
	WatchNaN, WatchInf bool
	Engine             tensor.Engine

	Logger                  *log.Logger
	Format                  string
	WatchAll                bool
	Watched                 gorgonia.Nodes
	LogValues, LogGradients bool

	BindDualValues bool                // of a tape
	Dual           gorgonia.Nodes      // the nodes named in that
	Precompiled    *gorgonia.ExprGraph // the nodes of WithPrecompiled's program

	Backward, ManualGradient bool // of a Lisp machine
}

// The bits of a machine's runFlags and logFlags.
const (
	forwardBit = 1 << iota
	backwardBit
	nanBit
	infBit
	_
	_
	_
	dualBit // or a manual gradient, on a Lisp machine
	watchAllBit
)

// ReadTapeOptions reads the options of a tape machine on g.
func ReadTapeOptions(g *gorgonia.ExprGraph, opts []gorgonia.VMOpt) (o VMOptions, err error) {
	defer Recovered(&err, "a tape machine cannot take this option")
	m := gorgonia.NewTapeMachine(smallestGraph())
	defer func() { err = errors.Join(err, m.Close()) }()
	own, fields := m.Prog(), reflect.ValueOf(m).Elem()
	o, flags := readOptions(m, fields, opts)
	o.BindDualValues, o.Dual = flags&dualBit != 0, *pointerTo[gorgonia.Nodes](fields.FieldByName("bindNodesDV"))
	o.Watched, o.LogValues = *pointerTo[gorgonia.Nodes](fields.FieldByName("watchNodes")), true
	for _, id := range *pointerTo[[]gorgonia.NodeID](fields.FieldByName("watchNodeIDs")) {
		if g.Has(int64(id)) {
			o.Watched = append(o.Watched, g.Node(int64(id)).(*gorgonia.Node))
		}
	}
	if m.Prog() != own {
		o.Precompiled = *pointerTo[*gorgonia.ExprGraph](reflect.ValueOf(m.Prog()).Elem().FieldByName("g"))
	}
	if fields.FieldByName("watchRegs").Len() > 0 {
		return o, errors.New("WithWatchlist names a register, and this machine has none; name a node")
	}
	o.Engine = m.Engine
	return o, checkEngine(m.Engine)
}

// ReadLispOptions reads the options of a Lisp machine.
func ReadLispOptions(opts []gorgonia.VMOpt) (o VMOptions, err error) {
	defer Recovered(&err, "a Lisp machine cannot take this option")
	m := gorgonia.NewLispMachine(smallestGraph())
	defer func() { err = errors.Join(err, m.Close()) }()
	fields := reflect.ValueOf(m).Elem()
	o, flags := readOptions(m, fields, opts)
	o.Backward, o.ManualGradient = flags&backwardBit != 0, flags&dualBit != 0
	o.Watched = *pointerTo[gorgonia.Nodes](fields.FieldByName("watchlist"))
	if flags&forwardBit == 0 {
		return o, errors.New("ExecuteBwdOnly has nothing to differentiate; one machine runs both passes")
	}
	o.Engine = m.Engine
	return o, checkEngine(m.Engine)
}

// readOptions applies options to one of Gorgonia's machines, since they act on no
// other, and reads what both kinds have in common.
func readOptions(m gorgonia.VM, fields reflect.Value, opts []gorgonia.VMOpt) (o VMOptions, runFlags uint64) {
	for _, apply := range opts {
		apply(m)
	}
	runFlags, logFlags := fields.FieldByName("runFlags").Uint(), fields.FieldByName("logFlags").Uint()
	return VMOptions{
		Evaluation: fields.FieldByName("evalMode").Bool(),
		WatchNaN:   runFlags&nanBit != 0, WatchInf: runFlags&infBit != 0,
		Logger: *pointerTo[*log.Logger](fields.FieldByName("logger")), Format: fields.FieldByName("valueFmt").String(),
		WatchAll: logFlags&watchAllBit != 0, LogValues: logFlags&forwardBit != 0, LogGradients: logFlags&backwardBit != 0,
	}, runFlags
}

// smallestGraph has one op, since Gorgonia's machines panic on a graph of none.
func smallestGraph() *gorgonia.ExprGraph {
	g := gorgonia.NewGraph()
	gorgonia.Must(gorgonia.Neg(gorgonia.NewScalar(g, tensor.Float64, gorgonia.WithName("x"))))
	return g
}

func checkEngine(e tensor.Engine) error {
	switch e.(type) {
	case gorgonia.StandardEngine, tensor.StdEng, tensor.Float32Engine, tensor.Float64Engine:
		return nil
	}
	return fmt.Errorf("WithEngine asks for %T, but this machine computes with its own kernels", e)
}

// StartTraining puts the user's own ops in training mode, as making one of Gorgonia's
// machines does. Gorgonia's ops start in that mode, and BatchNorm would lose its statistics.
func StartTraining(nodes gorgonia.Nodes) (err error) {
	for _, n := range nodes {
		if op, ok := n.Op().(gorgonia.TrainModeOp); ok && inspect(n.Op()).kind == "" {
			err = errors.Join(err, op.SetTraining(true))
		}
	}
	return err
}
