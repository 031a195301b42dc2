package gpu

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
)

const drawSource = `
struct Stream { u64 key; T shift, scale; };
KERNEL draw(T *dst, i64 count, const Stream *stream) {
	const Draws z = DRAWS(stream->key, thread_index());
	for (int j = 0; j < 4; j++)
		if (4 * thread_index() + j < count) dst[4 * thread_index() + j] = stream->shift + stream->scale * (T)z.at[j];
}
#undef DRAWS`

// A stream is drawSource's Stream.
type stream[T kernel.Float] struct {
	key          uint64
	shift, scale T
}

func (c *compiler[T]) draw(v *ir.Value) {
	d, p := v.Draw, c.executable
	draws, key, values := "normals", random.NormalKey, []stream[T]{{shift: T(d.A), scale: T(d.B)}}
	if d.Kind == ir.Uniform {
		draws, key, values[0].scale = "uniforms", random.UniformKey, T(d.B-d.A)
	}
	c.launchWith("#define DRAWS "+draws+drawSource, ceilDiv(v.Size(), 4), func() []byte {
		values[0].key = key(random.Derive(p.seed, d.Label))
		return device.Bytes(values)
	}, c.homes[v], numbers(v.Size())[0])
}
