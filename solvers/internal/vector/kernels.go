package vector

import "github.com/basinopt/basin/internal/device"

// The kernels of a Device. Each takes the constants that may change from step to step through its last parameter.
const (
	copyKernel = iota
	zeroKernel
	scaleKernel
	mixKernel
	signKernel
	diagonalKernel
	copyMatrixKernel
	sampleKernel
	divideKernel
	momentumKernel
	adamKernel
	rowsKernel
	noiseKernel
	dotKernel
	finiteKernel
	projectKernel
	totalKernel
)

const (
	eachElement = `
	const i64 i = thread_index();
	if (i >= n) return;
`
	// These two are as in package kernel.
	updateSource = `
DEVICE T flush(T x) { return fabs(x) < (T)(sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022) ? 0 : x; }
DEVICE T descend(T w, T rate, T step) { return w - (rate * step + 0); }
`
	// A kernel that sums leaves a part for each block, so that the order of the terms is fixed.
	sumSource = `
DEVICE void leave(double *part, double sum) {
	sum = across<Sum, THREADS>(sum);
	if (threadIdx.x == 0) *part = sum;
}
`
	termSource = `
struct Term { u64 key; double coefficient; };
`
)

func sources[T Float]() []string {
	all := []string{
		copyKernel:     `KERNEL copy(T *dst, i64 n, const T *x) {` + eachElement + `dst[i] = x[i]; }`,
		zeroKernel:     `KERNEL zero(T *dst, i64 n) {` + eachElement + `dst[i] = 0; }`,
		scaleKernel:    `KERNEL scale(T *dst, i64 n, const T *x, const T *c) {` + eachElement + `dst[i] = c[0] * x[i]; }`,
		mixKernel:      `KERNEL mix(T *dst, i64 n, const T *x, const T *y, const T *c) {` + eachElement + `dst[i] = c[0] * x[i] + c[1] * y[i]; }`,
		signKernel:     `KERNEL sign(T *dst, i64 n, const T *x) {` + eachElement + `dst[i] = copysign((T)1, x[i]); }`,
		diagonalKernel: `KERNEL diagonal(T *dst, i64 n, const T *c) {` + eachElement + `dst[i * n + i] += c[0]; }`,
		sampleKernel:   `KERNEL sample(T *dst, i64 n, const T *x, i64 stride, i64 divisor) {` + eachElement + `dst[i] = x[i * stride / divisor]; }`,

		copyMatrixKernel: `KERNEL copy_matrix(T *dst, i64 n, const T *x, i64 cols, i64 dst_row, i64 dst_col, i64 x_row, i64 x_col) {` + eachElement + `
	dst[i / cols * dst_row + i % cols * dst_col] = x[i / cols * x_row + i % cols * x_col];
}`,
		divideKernel: `KERNEL divide(T *dst, i64 n, const T *x, const double *squares, i64 root, const double *least) {` + eachElement + `
	const double norm = larger(sqrt(*squares), *least);
	dst[i] = (T)(1 / (root ? sqrt(norm) : norm)) * x[i];
}`,
		momentumKernel: updateSource + `struct Step { T rate, momentum, decay, scale; };
KERNEL momentum(T *w, i64 n, T *v, const T *g, i64 nesterov, const Step *s) {` + eachElement + `
	T step = s->scale * g[i] + s->decay * w[i];
	if (v) {
		const T velocity = v[i] = flush(s->momentum * v[i] + step);
		step = nesterov ? step + s->momentum * velocity : velocity;
	}
	w[i] = descend(w[i], s->rate, step);
}`,
		adamKernel: updateSource + `struct Step { T rate, beta1, beta2, inv_sqrt_bias2, epsilon, decay, shrink, scale; };
KERNEL adam(T *w, i64 n, T *m, T *v, const T *g, const Step *s) {` + eachElement + `
	const T was = w[i], grad = s->scale * g[i] + s->decay * was;
	const T mean = flush(s->beta1 * m[i] + (1 - s->beta1) * grad), square = flush(s->beta2 * v[i] + (1 - s->beta2) * grad * grad);
	m[i] = mean, v[i] = square;
	w[i] = descend(s->shrink * was, s->rate, mean / (sqrt(square) * s->inv_sqrt_bias2 + s->epsilon));
}`,
		// A warp takes each row whose bit is set. The bits follow the step.
		rowsKernel: sumSource + `struct Step { double shrink, length, factor, largest; };
KERNEL rows(double *parts, T *w, const T *g, T *squares, i64 count, i64 width, i64 later, const Step *s) {
	const u64 *listed = (const u64 *)(s + 1);
	const i64 lane = threadIdx.x % WARP;
	double size = later && threadIdx.x == 0 ? parts[blockIdx.x] : 0;
	for (i64 row = thread_index() / WARP; row < count; row += thread_count() / WARP) {
		if (!(listed[row / 64] >> row % 64 & 1)) continue;
		const i64 end = (row + 1) * width;
		double length = s->length;
		if (squares) {
			double sum = 0;
			for (i64 i = row * width + lane; i < end; i += WARP) sum += (double)g[i] * g[i];
			sum = across<Sum, WARP>(sum);
			T total = 0;
			if (lane == 0) total = squares[row] += (T)(sum / width * s->factor * s->factor);
			total = __shfl_sync(EVERY_LANE, total, 0);
			length = total > 0 ? smaller(length / sqrt((double)total), s->largest) : 0;
		}
		for (i64 i = row * width + lane; i < end; i += WARP) {
			if (length != 0) w[i] = (T)s->shrink * w[i] - (T)length * g[i];
			size += (double)w[i] * w[i];
		}
	}
	leave(parts + blockIdx.x, size);
}`,
		// A thread takes the four elements of one counter. Adding to −0 changes no bit.
		noiseKernel: termSource + `KERNEL noise(T *dst, i64 n, const T *x, i64 offset, i64 signs, i64 count, const Term *terms) {
	const i64 counter = offset / 4 + thread_index(), first = 4 * counter - offset;
	if (first >= n) return;
	T sum[4];
	for (int j = 0; j < 4; j++) sum[j] = x && first + j >= 0 && first + j < n ? x[first + j] : (T)-0.0;
	for (i64 k = 0; k < count; k++) {
		const Draws z = normals(terms[k].key, counter);
		for (int j = 0; j < 4; j++) sum[j] += (T)terms[k].coefficient * (signs ? copysign((T)1, (T)z.at[j]) : (T)z.at[j]);
	}
	for (int j = 0; j < 4; j++)
		if (first + j >= 0 && first + j < n) dst[first + j] = sum[j];
}`,
		dotKernel: sumSource + `KERNEL dot(double *parts, i64 n, const T *x, const T *y) {
	double sum = 0;
	for (i64 i = thread_index(); i < n; i += thread_count()) sum += (double)x[i] * y[i];
	leave(parts + blockIdx.x, sum);
}`,
		finiteKernel: sumSource + `KERNEL zero_if_finite(double *parts, i64 n, const T *x) {
	T sum = 0;
	for (i64 i = thread_index(); i < n; i += thread_count()) sum += x[i] * 0;
	leave(parts + blockIdx.x, sum);
}`,
		// So many blocks take each term, and leave the parts of z·x and then those of z·z.
		projectKernel: sumSource + termSource + `KERNEL project(double *parts, i64 n, const T *x, i64 blocks, const Term *terms) {
	const i64 k = blockIdx.x / blocks, block = blockIdx.x % blocks;
	double dot = 0, norm = 0;
	for (i64 counter = block * THREADS + threadIdx.x; 4 * counter < n; counter += blocks * THREADS) {
		const Draws z = normals(terms[k].key, counter);
		for (int j = 0; j < 4; j++)
			if (4 * counter + j < n) dot += (double)z.at[j] * x[4 * counter + j], norm += (double)z.at[j] * z.at[j];
	}
	leave(parts + 2 * k * blocks + block, dot);
	leave(parts + (2 * k + 1) * blocks + block, norm);
}`,
		totalKernel: sumSource + `KERNEL total(double *sums, const double *parts, i64 count) {
	double sum = 0;
	for (i64 i = threadIdx.x; i < count; i += THREADS) sum += parts[blockIdx.x * count + i];
	leave(sums + blockIdx.x, sum);
}`,
	}
	for i, source := range all {
		all[i] = device.Typed[T](source)
	}
	return all
}
