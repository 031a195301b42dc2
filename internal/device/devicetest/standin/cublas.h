// cuBLAS's batched product, from its definition. Matrices lie column by column.

struct Blas { Context *context; Stream *stream = nullptr; Allocation *workspace = nullptr; };

constexpr int real_32 = 0, real_64 = 1, real_bf16 = 14, compute_32 = 68, compute_64 = 70, compute_tf32 = 77;

// A Batch is of matrices as they are stored.
struct Batch {
	uint64_t address;
	int type, rows, columns, leading;
	int64_t stride;

	size_t width() const { return type == real_64 ? 8 : type == real_32 ? 4 : 2; }
	size_t bytes(int count) const { return ((count - 1) * stride + int64_t(columns - 1) * leading + rows) * width(); }
	char *at(int b, int i, int j) const { return contents + offset_of(address) + (b * stride + int64_t(j) * leading + i) * width(); }

	Allocation *holder(int count) const {
		return leading >= rows && stride >= 0 && address % width() == 0 ? on_card(address, bytes(count)) : nullptr;
	}

	bool overlaps(const Batch &other, int count) const {
		return address < other.address + other.bytes(count) && other.address < address + bytes(count);
	}

	double get(int b, int i, int j, bool tf32) const {
		if (type == real_64) return *(double *)at(b, i, j);
		uint32_t bits = type == real_32 ? *(uint32_t *)at(b, i, j) : *(uint16_t *)at(b, i, j) << 16;
		return __builtin_bit_cast(float, tf32 ? bits & ~0x1fffu : bits);
	}
};

EXPORT const char *cublasGetStatusString(int) { return "the stand-in refused"; }
EXPORT int cublasCreate_v2(Blas **blas) { WORKING; UNCAPTURED; *blas = new Blas{current}; return success; }
EXPORT int cublasDestroy_v2(Blas *blas) { IN_CONTEXT; UNCAPTURED; NEED(blas->context == current, invalid_handle); delete blas; return success; }
EXPORT int cublasSetStream_v2(Blas *blas, Stream *s) { WORKING; OWN(s); blas->stream = s, blas->workspace = nullptr; return success; }

EXPORT int cublasSetWorkspace_v2(Blas *blas, uint64_t address, size_t size) {
	WORKING; NEED(address % 256 == 0 && on_card(address, size), invalid_value);
	blas->workspace = on_card(address, size);
	return success;
}

EXPORT int cublasGemmStridedBatchedEx(Blas *blas, int flip_a, int flip_b, int m, int n, int k, const void *alpha_at,
		uint64_t a_at, int a_type, int lda, int64_t a_stride, uint64_t b_at, int b_type, int ldb, int64_t b_stride, const void *beta_at,
		uint64_t c_at, int c_type, int ldc, int64_t c_stride, int count, int compute, int algorithm) {
	WORKING; OWN(blas->stream); NEED(blas->workspace && blas->workspace->live, invalid_value);
	NEED(unsigned(flip_a | flip_b) <= 1 && std::min({m, n, k, count}) > 0 && algorithm == -1, invalid_value);
	bool wide = a_type == real_64 && c_type == real_64 && compute == compute_64;
	bool single = a_type == real_32 && c_type == real_32 && (compute == compute_32 || compute == compute_tf32);
	bool half = a_type == real_bf16 && c_type == real_32 && compute == compute_32;
	NEED(a_type == b_type && (wide || single || half), invalid_value);
	Batch a{a_at, a_type, flip_a ? k : m, flip_a ? m : k, lda, a_stride};
	Batch b{b_at, b_type, flip_b ? n : k, flip_b ? k : n, ldb, b_stride}, c{c_at, c_type, m, n, ldc, c_stride};
	NEED(a.holder(count) && b.holder(count) && c.holder(count), invalid_value);
	NEED(!c.overlaps(a, count) && !c.overlaps(b, count) && (count == 1 || c_stride * c.width() >= c.bytes(1)), invalid_value);
	double alpha = wide ? *(double *)alpha_at : *(float *)alpha_at, beta = wide ? *(double *)beta_at : *(float *)beta_at;
	add(blas->stream, {[=] {
		counts.launches++;
		std::vector<double> row(k), columns(size_t(k) * n);
		for (int t = 0; t < count; t++) {
			for (int j = 0; j < n; j++)
				for (int l = 0; l < k; l++) columns[size_t(j) * k + l] = b.get(t, flip_b ? j : l, flip_b ? l : j, compute == compute_tf32);
			for (int i = 0; i < m; i++) {
				for (int l = 0; l < k; l++) row[l] = a.get(t, flip_a ? l : i, flip_a ? i : l, compute == compute_tf32);
				for (int j = 0; j < n; j++) {
					double sum = alpha * std::inner_product(row.begin(), row.end(), &columns[size_t(j) * k], 0.0);
					if (beta != 0) sum += beta * c.get(t, i, j, false);
					if (wide) *(double *)c.at(t, i, j) = sum;
					else *(float *)c.at(t, i, j) = sum;
				}
			}
		}
		return "";
	}, {a.holder(count), b.holder(count), c.holder(count), blas->workspace}});
	return success;
}
