package table

// The layouts and limits of kernel/int8.go, whose tests hold every set to the bits of the Go routines.
const (
	Quads     = 16 // in a block
	QuadBytes = 64 // of four rows of a tile, and also of its scales

	Int16Scale      = 128 // the offset of the scale in a block of the left operand
	Int16BlockBytes = 144
	Int16Limit      = 127 << 8
	LeastPeak       = 0x1p-100

	// Int8Ahead is how many bytes early a panel is fetched. A few rows take no longer than the memory does.
	Int8Ahead = 2048
)
