// Package passes rewrites instructions so that they run faster, and lays them out in memory.
package passes

import (
	"fmt"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A Target is what the passes need to know of a back end.
type Target interface {
	// Accepts reports whether v's kernel can read w.
	Accepts(v *ir.Value, w ir.View) bool
	// Evaluate runs one instruction whose operands are constants.
	Evaluate(v *ir.Value) []float64
	// Tile is the number of elements that a chain works on at a time.
	Tile() int
}

// A Fuser is a Target that forms its own chains. They may read an operand at any index until they end.
type Fuser interface {
	// Fuse reorders scheduled code, and sets each value's Chain and Scratch.
	Fuse(*ir.Code)
}

func fusesItself(t Target) bool {
	_, ok := t.(Fuser)
	return ok
}

type pass struct {
	name string
	run  func(*ir.Code, Target)
}

// A Pipeline runs the passes for a target.
type Pipeline struct {
	Target Target
	Verify bool // check the code before the first pass and after each
}

// Optimize runs the passes that leave a program's meaning and outputs as they are.
func (p Pipeline) Optimize(c *ir.Code) error {
	return p.run(c,
		pass{"remove dead code", removeDeadCode},
		pass{"form convolutions", formConvolutions},
		pass{"forward views", forwardViews},
		pass{"fold constants", foldConstants},
		pass{"simplify", simplify},
		pass{"forward views", forwardViews},
		pass{"merge common work", mergeCommon},
		pass{"remove dead code", removeDeadCode},
		pass{"transpose products", transposeProducts},
		pass{"forward views", forwardViews},
		pass{"remove dead code", removeDeadCode},
	)
}

// Layout decides where each value of optimised code lives.
func (p Pipeline) Layout(c *ir.Code) error {
	return p.run(c,
		pass{"read packed matrices", readPacked},
		pass{"recompute activations", recomputeActivations},
		pass{"separate setup", separateSetup},
		pass{"reorder on write", reorderOnWrite},
		pass{"place outputs", placeOutputs},
		pass{"schedule", schedule},
		pass{"fuse chains", fuseChains},
		pass{"assign buffers", assignBuffers},
	)
}

func (p Pipeline) run(c *ir.Code, passes ...pass) error {
	if err := p.verify(c, "before", passes[0]); err != nil {
		return err
	}
	for _, next := range passes {
		next.run(c, p.Target)
		if err := p.verify(c, "after", next); err != nil {
			return err
		}
	}
	return nil
}

func (p Pipeline) verify(c *ir.Code, when string, at pass) error {
	if !p.Verify {
		return nil
	}
	if err := c.Verify(); err != nil {
		return fmt.Errorf("%s the pass %q: %w", when, at.name, err)
	}
	return nil
}
