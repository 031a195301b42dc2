// Runs a kernel's threads in turn, and checks each access of memory that g++'s -fsanitize=thread reports:
// its bounds, its alignment, and that no other thread could have made it at the same time.

constexpr int max_threads = 1024, max_parameters = 256, stack_size = 1 << 16;

struct Barrier { int arrived = 0, passed = 0; };

struct Warp {
	Barrier barrier;
	int memory_barriers = 0;
	unsigned long long lanes[2][32];
};

// A Fiber runs threads one after another, until one has to wait.
struct Fiber {
	jmp_buf at;
	bool made = false;
	int thread = -1;
	const Barrier *awaited = nullptr;
	int turn = 0; // of that barrier
};

struct Arguments { uint64_t first[6]; struct Rest { uint64_t words[max_parameters]; } rest; };

struct {
	void *kernel;
	Arguments arguments;
	int card;
	unsigned blocks, threads, block, started;
	uint32_t first_block, serial = 0;
	bool backwards = false;
	Barrier barrier;
	Warp warps[max_threads / 32];
	std::unordered_map<uintptr_t, Cell> shared;
	std::string fault;
} run;

char *const stacks = reserve(max_threads * stack_size, PROT_READ | PROT_WRITE);
Fiber fibers[max_threads], *fiber;
jmp_buf scheduler;

void yield() {
	if (!_setjmp(fiber->at)) _longjmp(scheduler, 1);
}

[[noreturn]] void fault(const char *what) {
	run.fault = std::string(what) + " in thread " + std::to_string(fiber->thread) + " of block " + std::to_string(run.block);
	_longjmp(scheduler, 1);
}

void work() {
	// Every parameter is a word, and a callee ignores those that it does not have.
	using Kernel = void(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, Arguments::Rest);
	for (const uint64_t *a = run.arguments.first;; fiber->thread = -1, yield()) {
		while (run.started < run.threads) {
			fiber->thread = run.backwards ? run.threads - 1 - run.started : run.started;
			run.started++;
			((Kernel *)run.kernel)(a[0], a[1], a[2], a[3], a[4], a[5], run.arguments.rest);
		}
	}
}

void resume(Fiber *f) {
	fiber = f;
	if (_setjmp(scheduler)) return;
	if (f->made) _longjmp(f->at, 1);
	static ucontext_t start;
	getcontext(&start);
	start.uc_stack = {stacks + (f - fibers) * stack_size, 0, stack_size};
	makecontext(&start, work, 0);
	f->made = true;
	setcontext(&start);
}

void wait_at(Barrier &barrier, int threads) {
	if (++barrier.arrived == threads) {
		barrier = {0, barrier.passed + 1};
		return;
	}
	fiber->awaited = &barrier, fiber->turn = barrier.passed;
	yield();
	fiber->awaited = nullptr;
}

void run_block() {
	run.serial++, run.started = 0, run.barrier = {};
	for (unsigned i = 0; i < run.threads / 32; i++) run.warps[i].barrier = {}, run.warps[i].memory_barriers = 0;
	int used = 0;
	while (run.started < run.threads && run.fault.empty()) resume(&fibers[used++]);
	for (bool waiting = true; waiting && run.fault.empty();) {
		bool moved = waiting = false;
		for (Fiber *f = fibers; f < fibers + used && run.fault.empty(); f++) {
			if (f->thread >= 0 && f->awaited->passed != f->turn) resume(f), moved = true;
			waiting |= f->thread >= 0;
		}
		if (waiting && !moved) run.fault = "a barrier that not all threads of block " + std::to_string(run.block) + " reach";
	}
	if (!run.fault.empty()) std::fill(fibers, fibers + used, Fiber{});
}

// Returns what went wrong, if anything. Every other launch runs in reverse order.
std::string run_kernel(void *kernel, int card, unsigned blocks, unsigned threads, const std::vector<uint64_t> &words) {
	run.kernel = kernel, run.card = card, run.blocks = blocks, run.threads = threads;
	run.first_block = run.serial + 1, run.backwards = !run.backwards, run.fault = "";
	for (size_t i = 0; i < words.size(); i++) {
		uint64_t &word = i < 6 ? run.arguments.first[i] : run.arguments.rest.words[i - 6];
		word = offset_of(words[i]) < space ? uint64_t(contents) + offset_of(words[i]) : words[i];
	}
	for (unsigned i = 0; i < blocks && run.fault.empty(); i++) {
		run.block = run.backwards ? blocks - 1 - i : i;
		run_block();
	}
	return run.fault;
}

// Reports whether nothing orders an earlier touch before one now.
bool races(const Touch &then, const Touch &now) {
	if (then.block != now.block) return then.block >= run.first_block;
	return then.thread != now.thread && then.block_barriers == now.block_barriers &&
		(then.thread / 32 != now.thread / 32 || then.warp_barriers == now.warp_barriers);
}

void touch(Cell &cell, bool writes) {
	Touch now{run.serial, uint16_t(fiber->thread), uint16_t(run.barrier.passed), uint16_t(run.warps[fiber->thread / 32].memory_barriers)};
	if (races(cell.written, now) || (writes && races(cell.read, now))) fault("a race");
	// Of several reads, keep one that a write by this thread would race with.
	if (writes) cell.written = now;
	else if (!races(cell.read, now)) cell.read = now;
}

Allocation *check_access(const void *at, size_t size) {
	Allocation *a = holder((const char *)at - contents, size);
	if (!a || a->card != run.card) fault("an access outside the card's memory");
	return a;
}

void access(const void *at, size_t size, size_t alignment, bool writes) {
	if (size_t((const char *)at - stacks) < size_t(max_threads) * stack_size) return;
	if (uintptr_t(at) % alignment) fault("a misaligned access");
	if (size_t((const char *)at - contents) >= space) {
		auto [entry, fresh] = run.shared.try_emplace(uintptr_t(at));
		Dl_info module;
		if (fresh && !dladdr(at, &module)) run.shared.erase(entry), fault("an access of the host's memory");
		Cell &cell = entry->second;
		// What was ever written is __shared__, and the rest constant. A block finds nothing in the first.
		if (!writes && cell.written.block != 0 && cell.written.block != run.serial) fault("a read of unwritten shared memory");
		if (cell.written.block != run.serial) cell.written = {};
		if (cell.read.block != run.serial) cell.read = {};
		return touch(cell, writes);
	}
	Allocation *a = check_access(at, size);
	if (!a->cells) a->cells = (Cell *)calloc(a->size / 2 + 1, sizeof(Cell));
	size_t first = (const char *)at - contents - a->start;
	for (size_t i = first / 2; i <= (first + size - 1) / 2; i++) touch(a->cells[i], writes);
}

Warp &own_warp(unsigned mask) {
	if (mask != ~0u) fault("a mask of part of a warp");
	return run.warps[fiber->thread / 32];
}

struct HostIndex { unsigned x; };

EXPORT HostIndex host_thread() { return {unsigned(fiber->thread)}; }
EXPORT HostIndex host_block() { return {run.block}; }
EXPORT HostIndex host_grid() { return {run.blocks}; }
EXPORT void host_meet_block() { wait_at(run.barrier, run.threads); }

EXPORT void host_meet_warp(unsigned mask) {
	Warp &warp = own_warp(mask);
	warp.memory_barriers += warp.barrier.arrived == 31;
	wait_at(warp.barrier, 32);
}

EXPORT const unsigned long long *host_exchange(unsigned mask, unsigned long long value) {
	Warp &warp = own_warp(mask);
	unsigned long long *lanes = warp.lanes[warp.barrier.passed % 2];
	lanes[fiber->thread % 32] = value;
	wait_at(warp.barrier, 32);
	return lanes;
}

EXPORT unsigned long long host_atomic_max(unsigned long long *at, unsigned long long value) {
	check_access(at, sizeof *at);
	if (uintptr_t(at) % sizeof *at) fault("a misaligned access");
	return std::exchange(*at, std::max(*at, value));
}

#define ACCESSES(size) \
	EXPORT void host_read##size(void *at) { access(at, size, size, false); } \
	EXPORT void host_write##size(void *at) { access(at, size, size, true); }
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)
EXPORT void host_read_range(void *at, size_t size) { access(at, size, 1, false); }
EXPORT void host_write_range(void *at, size_t size) { access(at, size, 1, true); }
EXPORT void host_init() {}
