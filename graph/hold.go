package graph

import "github.com/basinopt/basin/graph/internal/program"

// Hold promises that the inputs keep their values until Release, as they do within a
// solver's step. Work that no listed weight touches, such as the layers below the first
// tuned one, then runs in the first call of Losses and serves the rest.
//
// Another seed from Draw runs that work again, and so does another call of Hold.
func (o *Objective[T]) Hold() { o.forget(true) }

// Release ends a Hold, and gives back the activations' memory if that is borrowed from
// a [Workspace] or a [Cache]. A gradient then needs a new call of Losses.
func (o *Objective[T]) Release() { o.forget(false) }

func (o *Objective[T]) forget(held bool) {
	if o.latch.Enter() != nil {
		return // Losses will say so
	}
	defer o.latch.Leave()
	o.held, o.haveLast = held, false
	o.each((*program.Loss[T]).Release)
}

// Close is Release, and also frees the working memory that the Objective owns. A later call of Losses allocates again.
func (o *Objective[T]) Close() error {
	return o.alone(func() error {
		o.held, o.haveLast = false, false
		o.each((*program.Loss[T]).Free)
		return nil
	})
}
