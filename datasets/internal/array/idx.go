package array

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

var idxElements = map[byte]element{
	0x08: {'u', 1, binary.BigEndian},
	0x09: {'i', 1, binary.BigEndian},
	0x0b: {'i', 2, binary.BigEndian},
	0x0c: {'i', 4, binary.BigEndian},
	0x0d: {'f', 4, binary.BigEndian},
	0x0e: {'f', 8, binary.BigEndian},
}

// IsIDX reports whether a file that starts with head is in the IDX format.
func IsIDX(head []byte) bool {
	return len(head) >= 4 && head[0] == 0 && head[1] == 0 && idxElements[head[2]].size > 0 && head[3] > 0
}

// ReadIDX reads the format of the MNIST files.
func ReadIDX(r io.Reader) (*Array, error) {
	var magic [4]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil || !IsIDX(magic[:]) {
		return nil, errors.New("not an IDX file")
	}
	sizes := make([]uint32, magic[3])
	if err := binary.Read(r, binary.BigEndian, sizes); err != nil {
		return nil, fmt.Errorf("the IDX header is cut short: %w", err)
	}
	shape := make([]int, len(sizes))
	for i, n := range sizes {
		shape[i] = int(n)
	}
	return readData(r, shape, idxElements[magic[2]])
}
