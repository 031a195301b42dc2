package parquet

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/basinopt/basin/datasets/internal/table"
)

// cellMaker returns the way from a column's values to cells. All but floats go by the text that CSV would have.
func cellMaker(typ parquet.Type, column *table.Column) func(v parquet.Value, row int) table.Cell {
	logical := logicalType(typ)
	_, half := logical.(*format.Float16Type)
	if half {
		column.Bits = 16
	} else if typ.Kind() == parquet.Float {
		column.Bits = 32
	}
	return func(v parquet.Value, row int) table.Cell {
		switch {
		case v.IsNull():
			return column.Parse(nil, row)
		case v.Kind() == parquet.Double:
			return table.NumberCell(v.Double())
		case v.Kind() == parquet.Float:
			return table.NumberCell(float64(v.Float()))
		case half:
			return table.NumberCell(float64(float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray())).Float32()))
		}
		if decimal, ok := logical.(*format.DecimalType); ok && decimal.Scale > 0 {
			n, _ := strconv.ParseFloat(integer(v)+"e-"+strconv.Itoa(int(decimal.Scale)), 64)
			return table.NumberCell(n)
		}
		return column.Parse([]byte(text(v, logical)), row)
	}
}

func logicalType(typ parquet.Type) format.LogicalTypeValue {
	if annotation := typ.LogicalType(); annotation != nil {
		return annotation.Value
	}
	return nil
}

// isLiteral reports whether JSON would write a column's values with no quotes.
func isLiteral(typ parquet.Type) bool {
	switch logicalType(typ).(type) {
	case *format.IntType, *format.DecimalType, *format.Float16Type, *format.JsonType:
		return true
	case nil:
		return typ.Kind() != parquet.Int96 && typ.Kind() < parquet.ByteArray
	}
	return false
}

func text(v parquet.Value, logical format.LogicalTypeValue) string {
	const day = 24 * 60 * 60
	switch t := logical.(type) {
	case *format.DecimalType:
		return integer(v)
	case *format.DateType:
		return time.Unix(int64(v.Int32())*day, 0).UTC().Format(time.DateOnly)
	case *format.TimeType:
		return instant(v, t.Unit).Format("15:04:05.999999999")
	case *format.TimestampType:
		return instant(v, t.Unit).Format("2006-01-02 15:04:05.999999999")
	case *format.UUIDType:
		return "{" + hex.EncodeToString(v.ByteArray()) + "}"
	case *format.IntType:
		if !t.IsSigned && v.Kind() == parquet.Int32 {
			return strconv.FormatUint(uint64(v.Uint32()), 10)
		} else if !t.IsSigned {
			return strconv.FormatUint(v.Uint64(), 10)
		}
	}
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.FormatBool(v.Boolean())
	case parquet.Int32, parquet.Int64:
		return integer(v)
	case parquet.Int96: // Spark's timestamp: nanoseconds, and the Julian day
		const epoch = 2_440_588
		parts := v.Int96()
		return time.Unix((int64(parts[2])-epoch)*day, int64(parts[1])<<32|int64(parts[0])).UTC().Format("2006-01-02 15:04:05.999999999")
	}
	return string(v.ByteArray())
}

// integer spells a signed integer, which in bytes is big-endian.
func integer(v parquet.Value) string {
	switch v.Kind() {
	case parquet.Int32:
		return strconv.Itoa(int(v.Int32()))
	case parquet.Int64:
		return strconv.FormatInt(v.Int64(), 10)
	}
	b := v.ByteArray()
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] > math.MaxInt8 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n.String()
}

func instant(v parquet.Value, unit format.TimeUnit) time.Time {
	n := v.Int64()
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(n).UTC()
	case *format.MicroSeconds:
		return time.UnixMicro(n).UTC()
	}
	return time.Unix(0, n).UTC()
}
