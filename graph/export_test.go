package graph

// Verified has the compiler check its instructions after every pass.
func Verified() Option { return func(o *options) { o.Verify = true } }
