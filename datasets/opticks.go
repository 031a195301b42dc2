package datasets

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"io"
)

//go:embed opticks.txt.gz
var opticksFile []byte

// Opticks returns a quarter of a million characters of English, to train small language models on.
//
// It is the first book of Isaac Newton's Opticks (fourth edition, 1730), which is in the public domain. Suzanne Lybarger,
// Steve Harris, Josephine Paolucci and the Online Distributed Proofreading Team made the transcription,
// and this copy is from the test data of the Go distribution.
func Opticks() string {
	// The file is part of the program, and a test checks what it holds, so errors are not looked at.
	file, _ := gzip.NewReader(bytes.NewReader(opticksFile))
	text, _ := io.ReadAll(file)
	return string(text)
}
