package ir

// An Op is a kind of instruction.
type Op uint8

// The ops. The zero Op is none.
const (
	OpInput    Op = iota + 1 // the contents of a slot
	OpConst                  // Data
	OpStore                  // writes its operand to a slot; the only effect but for OpCacheWrite
	OpCopy                   // makes a view dense
	OpAssemble               // writes each operand to its place, and zeros elsewhere
	OpUnary
	OpBinary
	OpSum     // (outer, n, inner) → (outer, inner)
	OpMax     // likewise
	OpProduct // (batch, m, k) · (batch, k, n)
	OpRandom
	OpBox   // converts its operand to a foreign type
	OpUnbox // converts a foreign operand to floats
	OpCall  // anything else, through the op's own code

	OpGather    // rows of (batch, entries, width) at indices (batch, n)
	OpScatter   // adds the rows of (batch, n, width) into zeros, at indices (batch, n)
	OpLarger    // of each pair
	OpSmaller   // likewise
	OpSparsemax // of each row of a matrix
	OpCTC       // log-probabilities (frames, batch, classes), labels, frame counts, label counts → (batch)
	OpCTCGrad   // the same operands → the derivative of each sequence's loss

	OpUnpack           // the elements of a frozen matrix
	OpPackedProduct    // (1, m, k) · the matrix as it is packed
	OpPackedTransposed // (1, m, k) · the transpose of that
	OpPackedRows       // the matrix's rows at indices (1, n)

	OpCacheWrite     // keys and values (tokens, features), links (tokens, 2) → the links, once the Cache has those rows
	OpCacheAttend    // queries (tokens, features), that result → attention over the Cache
	OpGroupedProduct // rows (m, k), matrices (count, k, n), the number of each row's matrix (m, 1)

	OpIm2Col
	OpCol2Im
	OpConv        // image, filter
	OpConvFilter  // image, output gradient
	OpConvSamples // the same, for each image apart
	OpConvInput   // filter, output gradient
	OpMaxPool     // image
	OpMaxPoolGrad // image, output gradient
	OpMaxPoolPick // image, another → the other's entries at the image's maxima
)

const anyNumber = -1

type opInfo struct {
	name        string
	operands    int
	elementwise bool
	foldable    bool
	hosted      bool
	fits        func(v *Value) bool // whether the shapes agree; nil if any do
}

var ops = [...]opInfo{
	OpInput:    {name: "input", fits: func(v *Value) bool { return v.Slot != nil }},
	OpConst:    {name: "const", fits: func(v *Value) bool { return len(v.Data) == v.Size() }},
	OpStore:    {name: "store", operands: 1, fits: keepsSize},
	OpCopy:     {name: "copy", operands: 1, fits: keepsSize},
	OpAssemble: {name: "assemble", operands: anyNumber, foldable: true, fits: fillsPlaces},
	OpUnary:    {name: "unary", operands: 1, elementwise: true, foldable: true, fits: keepsSize},
	OpBinary:   {name: "binary", operands: 2, elementwise: true, foldable: true, fits: pairsElements},
	OpSum:      {name: "sum", operands: 1, foldable: true, fits: dropsMiddleAxis},
	OpMax:      {name: "max", operands: 1, foldable: true, fits: dropsMiddleAxis},
	OpProduct:  {name: "product", operands: 2, foldable: true, fits: multiplies},
	OpRandom:   {name: "random"},
	OpBox:      {name: "box", operands: 1, hosted: true, fits: keepsSize},
	OpUnbox:    {name: "unbox", operands: 1, hosted: true, fits: keepsSize},
	OpCall:     {name: "call", operands: anyNumber, hosted: true},

	OpGather:    {name: "gather", operands: 2, fits: picksRows},
	OpScatter:   {name: "scatter", operands: 2, fits: placesRows},
	OpLarger:    {name: "larger", operands: 2, fits: pairsElements},
	OpSmaller:   {name: "smaller", operands: 2, fits: pairsElements},
	OpSparsemax: {name: "sparsemax", operands: 1, fits: keepsSize},
	OpCTC:       {name: "ctc", operands: 4, fits: func(v *Value) bool { return v.Size() == v.Args[0].Shape[1] }},
	OpCTCGrad:   {name: "ctc-grad", operands: 4, fits: keepsSize},

	OpUnpack:           {name: "unpack", fits: isFrozen},
	OpPackedProduct:    {name: "packed-product", operands: 1, fits: isFrozen},
	OpPackedTransposed: {name: "packed-transposed", operands: 1, fits: isFrozen},
	OpPackedRows:       {name: "packed-rows", operands: 1, fits: isFrozen},

	OpCacheWrite:     {name: "cache-write", operands: 3, fits: func(v *Value) bool { return v.Cache != nil && v.Size() == v.Args[2].Size() }},
	OpCacheAttend:    {name: "cache-attend", operands: 2, fits: func(v *Value) bool { return v.Cache != nil && keepsSize(v) }},
	OpGroupedProduct: {name: "grouped-product", operands: 3, fits: func(v *Value) bool { return v.Size() == v.Args[2].Size()*v.Args[1].Shape[2] }},

	OpIm2Col:      {name: "im2col", operands: 1, fits: readsImage},
	OpCol2Im:      {name: "col2im", operands: 1, fits: yieldsImage},
	OpConv:        {name: "conv", operands: 2, fits: readsImage},
	OpConvFilter:  {name: "conv-filter", operands: 2, fits: readsImage},
	OpConvSamples: {name: "conv-filters", operands: 2, fits: readsImage},
	OpConvInput:   {name: "conv-input", operands: 2, fits: yieldsImage},
	OpMaxPool:     {name: "max-pool", operands: 1, fits: readsImage},
	OpMaxPoolGrad: {name: "max-pool-grad", operands: 2, fits: yieldsImage},
	OpMaxPoolPick: {name: "max-pool-pick", operands: 2, fits: readsImage},
}

func (op Op) String() string { return ops[op].name }

// Foldable reports whether op is worth running at once if its operands are constants.
func (op Op) Foldable() bool { return ops[op].foldable }

// Hosted reports whether the front end runs op, since no kernel can.
func (op Op) Hosted() bool { return ops[op].hosted }
