// The card's memory. An address is never used twice, and the host faults on it: the bytes lie elsewhere.

constexpr size_t space = size_t(64) << 30, page = 1 << 16;

// A Touch is when a thread last used two bytes. The counts are of the barriers that it had passed.
struct Touch {
	uint32_t block = 0; // numbered through all launches, from 1
	uint16_t thread = 0, block_barriers = 0, warp_barriers = 0;
};

struct Cell { Touch written, read; };

struct Allocation {
	size_t start, size; // within the space
	int card;
	bool live = true;
	Cell *cells = nullptr; // made when a kernel first touches it
};

char *reserve(size_t size, int protection) {
	return (char *)mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

char *const addresses = reserve(space, PROT_NONE), *const contents = reserve(space, PROT_READ | PROT_WRITE);
Allocation *by_page[space / page];
size_t next_start = page;

Allocation *allocate(size_t size, int card) {
	if (size + 2 * page > space - next_start) return nullptr;
	// As on a card, it is aligned to 256 bytes and no more.
	auto *a = new Allocation{next_start + 256, size, card};
	for (; next_start < a->start + size; next_start += page) by_page[next_start / page] = a;
	next_start += page;
	memset(contents + a->start, 0xff, size); // NaN
	return a;
}

void release(Allocation *a) {
	a->live = false;
	free(a->cells);
	madvise(contents + a->start - 256, a->size + 256, MADV_DONTNEED);
}

// Returns the allocation that has all the bytes from an offset on, or null.
Allocation *holder(size_t offset, size_t size) {
	Allocation *a = offset < space ? by_page[offset / page] : nullptr;
	return a && a->live && offset >= a->start && offset - a->start + size <= a->size ? a : nullptr;
}

size_t offset_of(uint64_t address) { return address - uint64_t(addresses); }
