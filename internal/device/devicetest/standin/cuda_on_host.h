// What NVRTC gives a kernel with no header, for g++. Threads take turns, and switch only where they wait for each other.

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static

struct HostIndex { unsigned x; };

extern "C" {
HostIndex host_thread(), host_block(), host_grid();
void host_meet_block(), host_meet_warp(unsigned mask);
// Returns the value that each lane of the warp has given. It does not order memory.
const unsigned long long *host_exchange(unsigned mask, unsigned long long value);
unsigned long long host_atomic_max(unsigned long long *at, unsigned long long value);
}

#define threadIdx host_thread()
#define blockIdx host_block()
#define gridDim host_grid()
#define __syncthreads host_meet_block
#define atomicMax host_atomic_max
#define BUILT_IN static inline __attribute__((no_sanitize("thread")))

BUILT_IN void __syncwarp(unsigned mask = ~0u) { host_meet_warp(mask); }
BUILT_IN unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
BUILT_IN float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
BUILT_IN int __ffs(int x) { return __builtin_ffs(x); }

template <class T> BUILT_IN T __shfl_sync(unsigned mask, T x, int lane) {
	unsigned long long word = 0;
	__builtin_memcpy(&word, &x, sizeof x);
	__builtin_memcpy(&x, host_exchange(mask, word) + lane % 32, sizeof x);
	return x;
}

template <class T> BUILT_IN T __shfl_down_sync(unsigned mask, T x, unsigned step) {
	unsigned lane = threadIdx.x % 32;
	return __shfl_sync(mask, x, lane + step < 32 ? lane + step : lane);
}

BUILT_IN unsigned __ballot_sync(unsigned mask, int chosen) {
	const unsigned long long *lanes = host_exchange(mask, chosen != 0);
	unsigned bits = 0;
	for (int lane = 0; lane < 32; lane++) bits |= (unsigned)lanes[lane] << lane;
	return bits;
}

#define OF(name, parameters, ...) \
	BUILT_IN float name##f parameters(float) { return __builtin_##name##f(__VA_ARGS__); } \
	BUILT_IN float name parameters(float) { return __builtin_##name##f(__VA_ARGS__); } \
	BUILT_IN double name parameters(double) { return __builtin_##name(__VA_ARGS__); }
#define ONE(T) (T x)
#define TWO(T) (T x, T y)
#define THREE(T) (T x, T y, T z)
OF(fabs, ONE, x) OF(ceil, ONE, x) OF(floor, ONE, x) OF(sin, ONE, x) OF(cos, ONE, x) OF(exp, ONE, x) OF(expm1, ONE, x)
OF(log, ONE, x) OF(log2, ONE, x) OF(log1p, ONE, x) OF(sqrt, ONE, x) OF(tanh, ONE, x)
OF(pow, TWO, x, y) OF(copysign, TWO, x, y) OF(fmin, TWO, x, y) OF(fmax, TWO, x, y) OF(fma, THREE, x, y, z)
#undef OF
#undef ONE
#undef TWO
#undef THREE
