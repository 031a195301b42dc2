package graph

// Hold promises that the inputs keep their values until Release, as they do within a
// solver's step. Work that no listed weight touches, such as the layers below the first
// tuned one, then runs in the first call of Losses and serves the rest.
//
// Another seed from Draw runs that work again, and so does another call of Hold.
func (o *Objective[T]) Hold() {
	o.Release()
	o.held = true
}

// Release ends a Hold, and lends the activations' memory to the other programs over the
// same frozen weights. A gradient then needs a new call of Losses.
func (o *Objective[T]) Release() {
	o.held, o.haveLast = false, false
	o.main.Release()
	for _, compiled := range o.others {
		if compiled != nil {
			compiled.Release()
		}
	}
}
