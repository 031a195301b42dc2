// What every kernel may use. It includes no header, and is compiled with no fused multiply-add but those written out.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned short bf16;

#define THREADS 256
#define WARP 32
#define EVERY_LANE 0xffffffffu
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#define DEVICE static __device__ __forceinline__

DEVICE i64 thread_index() { return (i64)blockIdx.x * THREADS + threadIdx.x; }
DEVICE i64 thread_count() { return (i64)gridDim.x * THREADS; }

DEVICE float infinity() { return __uint_as_float(0x7f800000u); }

// Both keep a NaN, unlike fmax and fmin.
template <class T> DEVICE T larger(T a, T b) { return a > b || a != a ? a : b; }
template <class T> DEVICE T smaller(T a, T b) { return a < b || a != a ? a : b; }

struct Sum {
	template <class T> DEVICE T start() { return 0; }
	template <class T> DEVICE T of(T a, T b) { return a + b; }
};

struct Max {
	template <class T> DEVICE T start() { return -infinity(); }
	template <class T> DEVICE T of(T a, T b) { return larger(a, b); }
};

// A barrier for a team of neighbouring threads, of which there are 1, WARP or THREADS.
template <int team> DEVICE void meet() {
	if (team == WARP) __syncwarp();
	if (team == THREADS) __syncthreads();
}

// Gives each thread of a team the Sum or Max of all their x, in a fixed order. The whole team must call it.
template <class Op, int team, class T> DEVICE T across(T x) {
	if (team == 1) return x;
	for (int step = WARP / 2; step > 0; step /= 2) x = Op::of(x, __shfl_down_sync(EVERY_LANE, x, step));
	if (team == WARP) return __shfl_sync(EVERY_LANE, x, 0);
	__shared__ T warps[THREADS / WARP];
	if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = x;
	__syncthreads();
	x = warps[0];
	for (int i = 1; i < THREADS / WARP; i++) x = Op::of(x, warps[i]);
	__syncthreads();
	return x;
}

// Rounds to the nearest bfloat16, ties to even, and keeps a NaN.
DEVICE bf16 to_bf16(float x) {
	unsigned bits = __float_as_uint(x);
	return (x != x ? bits | 1u << 22 : bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}

DEVICE float from_bf16(bf16 x) { return __uint_as_float((unsigned)x << 16); }

// The random streams of package kernel, bit for bit. A counter yields the elements from 4·counter on.

struct Words { unsigned at[4]; };
struct Draws { float at[4]; };

DEVICE Words philox(u64 key, u64 counter) {
	unsigned k0 = key, k1 = key >> 32, x0 = counter, x1 = counter >> 32, x2 = 0, x3 = 0;
	for (int i = 0; i < 7; i++) {
		u64 p = (u64)x0 * 0xd2511f53u, q = (u64)x2 * 0xcd9e8d57u;
		x0 = (unsigned)(q >> 32) ^ x1 ^ k0, x1 = q, x2 = (unsigned)(p >> 32) ^ x3 ^ k1, x3 = p;
		k0 += 0x9e3779b9u, k1 += 0xbb67ae85u;
	}
	return {{x0, x1, x2, x3}};
}

DEVICE float unit_of(unsigned word) { return (float)(word >> 8) * 0x1p-24f; }

DEVICE Draws uniforms(u64 key, u64 counter) {
	Words w = philox(key, counter);
	return {{unit_of(w.at[0]), unit_of(w.at[2]), unit_of(w.at[1]), unit_of(w.at[3])}};
}

DEVICE void box_muller(unsigned radius, unsigned angle, float &first, float &second) {
	const unsigned sqrt_half = 0x3f3504f3u;
	unsigned u = __float_as_uint((float)(int)(radius >> 1 | 1)) - (sqrt_half + (31u << 23));
	float exponent = (int)u >> 23, z = __uint_as_float((u & 0x7fffffu) + sqrt_half) - 1;
	float series = ((((((0.197907015f * z - 0.322524958f) * z + 0.345564121f) * z - 0.398266958f) * z + 0.499378139f) * z
		- 0.66669212f) * z + 1.0000075f) * z - 1.99999994f;
	float r = __uint_as_float(__float_as_uint(sqrtf(z * series + exponent * -1.38629436112f)) ^ angle << 31);
	float x = (float)(int)angle * 0x1p-31f, s = x * x;
	first = r * ((((0.000858134467f * s - 0.0208105152f) * s + 0.253650674f) * s - 1.2336982f) * s + 0.999999953f);
	second = r * (x * ((((0.000151671704f * s - 0.00467414384f) * s + 0.0796899183f) * s - 0.64596376f) * s + 1.57079632f));
}

DEVICE Draws normals(u64 key, u64 counter) {
	Words w = philox(key, counter);
	Draws z;
	box_muller(w.at[0], w.at[1], z.at[0], z.at[2]);
	box_muller(w.at[2], w.at[3], z.at[1], z.at[3]);
	return z;
}
