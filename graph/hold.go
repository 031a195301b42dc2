package graph

// Hold promises that the inputs keep their values until Release, as they do within a
// solver's step. Work that no listed weight touches, such as the layers below the first
// tuned one, then runs in the first call of Losses and serves the rest.
//
// Another seed from Draw runs that work again, and so does another call of Hold.
func (o *Objective[T]) Hold() { o.forget(true) }

// Release ends a Hold, and lends the activations' memory to the other programs over the
// same frozen weights. A gradient then needs a new call of Losses.
func (o *Objective[T]) Release() { o.forget(false) }

func (o *Objective[T]) forget(held bool) {
	if o.latch.Enter() != nil {
		return // Losses will say so
	}
	defer o.latch.Leave()
	o.held, o.haveLast = held, false
	o.main.Release()
	for _, compiled := range o.others {
		if compiled != nil {
			compiled.Release()
		}
	}
}
