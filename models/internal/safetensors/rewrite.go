package safetensors

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/x448/float16"
)

// Largest returns the greatest finite number of the tensor's type.
func (t *Tensor) Largest() float64 {
	switch t.Type {
	case "F16":
		return 0x1.ffcp15
	case "BF16":
		return 0x1.fep127
	case "F32":
		return math.MaxFloat32
	}
	return math.MaxFloat64
}

// Rewrite returns a tensor of t's shape and type, whose rows are those of t as change leaves them, rounded to the nearest.
// t's file must stay open until the result is written.
func Rewrite(t *Tensor, change func(row int, values []float64) error) Source {
	write := func(w io.Writer) error {
		reader, values := Reader[float64]{Tensor: t}, make([]float64, t.Shape[len(t.Shape)-1])
		var raw []byte
		for row := 0; int64(row)*int64(len(raw)) < t.data.Size(); row++ {
			if err := reader.ReadAt(values, int64(row)*int64(len(values))); err != nil {
				return err
			}
			if err := change(row, values); err != nil {
				return err
			}
			raw = t.encode(raw[:0], values)
			if _, err := w.Write(raw); err != nil {
				return err
			}
		}
		return nil
	}
	return Source{Tensor{Type: t.Type, Shape: t.Shape, Offsets: [2]int64{0, t.data.Size()}}, write}
}

func (t *Tensor) encode(raw []byte, values []float64) []byte {
	order := binary.LittleEndian
	for _, v := range values {
		switch bits := math.Float32bits(float32(v)); t.Type {
		case "F16":
			raw = order.AppendUint16(raw, float16.Fromfloat32(float32(v)).Bits())
		case "BF16":
			raw = order.AppendUint16(raw, uint16((bits+0x7fff+bits>>16&1)>>16)) // ties go to even
		case "F32":
			raw = order.AppendUint32(raw, bits)
		default:
			raw = order.AppendUint64(raw, math.Float64bits(v))
		}
	}
	return raw
}
