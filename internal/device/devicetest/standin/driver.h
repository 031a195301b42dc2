// The driver. It refuses whatever NVIDIA's documentation forbids or leaves open, and says why on stderr.
// Work runs only when the host waits for it, so a result that is read early is wrong.

enum Status {
	success = 0, invalid_value = 1, out_of_memory = 2, not_initialized = 3, no_device = 100, invalid_device = 101,
	invalid_image = 200, invalid_context = 201, no_binary = 209, invalid_handle = 400, not_found = 500,
	illegal_address = 700, capture_unsupported = 900, capture_invalidated = 901, capture_wrong_thread = 908,
};

struct Counts { int64_t calls, launches, replays, uploaded, downloaded, allocated; } counts;

struct Context {
	int card, holders = 0;
	Status failure = success; // which sticks, as on a card
} contexts[] = {{0}, {1}, {2}, {3}};

// A Task returns what went wrong, if anything.
struct Task {
	std::function<std::string()> run;
	std::vector<Allocation *> uses;
};

struct Stream {
	Context *context;
	std::vector<Task> pending, captured;
	bool capturing = false, spoiled = false;
};

struct Graph { std::vector<Task> tasks; bool executable = false; };
struct Function { void *code; std::string name; size_t parameters; Context *context; };
struct Module { void *library; std::string source; std::vector<Function *> functions; };

std::mutex mutex;
bool initialized;
thread_local Context *current;
thread_local Stream *capturing;
std::set<Stream *> streams;
std::set<Graph *> graphs;
std::set<Module *> modules;
std::set<Function *> functions;
std::map<char *, size_t> pinned;

long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }
int capability() { return setting("STANDIN_CAPABILITY", 80); }
int cards() { return setting("STANDIN_CARDS", 2); }
int64_t capacity() { return setting("STANDIN_MEMORY", 4L << 30); }

Status refuse(Status status, const char *call, const std::string &why) {
	fprintf(stderr, "stand-in: %s: %s\n", call, why.c_str());
	if (capturing) capturing->spoiled = true;
	return status;
}

#define NEED(condition, status) if (!(condition)) return refuse(status, __func__, "needs " #condition)
#define CALL std::lock_guard<std::mutex> lock(mutex); counts.calls++
#define STARTED CALL; NEED(initialized, not_initialized)
#define IN_CONTEXT STARTED; NEED(current && current->holders > 0, invalid_context)
#define WORKING IN_CONTEXT; if (current->failure) return current->failure
#define UNCAPTURED NEED(!capturing, capture_unsupported)
#define OWN(stream) NEED(streams.count(stream) && stream->context == current, invalid_handle)

void add(Stream *s, Task task) { (s->capturing ? s->captured : s->pending).push_back(std::move(task)); }

// Returns the allocation on this thread's card that has some bytes, or null.
Allocation *on_card(uint64_t address, size_t size) {
	Allocation *a = holder(offset_of(address), size);
	return a && a->card == current->card ? a : nullptr;
}

bool is_pinned(char *host, size_t size) {
	auto after = pinned.upper_bound(host);
	return after != pinned.begin() && host + size <= std::prev(after)->first + std::prev(after)->second;
}

bool awaited(Allocation *a) {
	for (Stream *s : streams)
		for (Task &task : s->pending)
			if (std::count(task.uses.begin(), task.uses.end(), a)) return true;
	return false;
}

EXPORT void standin_counts(Counts *out) {
	std::lock_guard<std::mutex> lock(mutex);
	*out = counts;
}

EXPORT int cuDriverGetVersion(int *version) { CALL; *version = setting("STANDIN_VERSION", 13000); return success; }
EXPORT int cuGetErrorString(int, const char **text) { *text = "the stand-in refused"; return success; }

EXPORT int cuInit(unsigned flags) {
	CALL; NEED(flags == 0, invalid_value);
	initialized = true;
	return cards() > 0 ? success : no_device;
}

EXPORT int cuDeviceGetCount(int *count) { STARTED; *count = cards(); return success; }

// A card's handle is not its ordinal, so that one is not taken for the other.
constexpr int first_handle = 40;
#define CARD(handle) NEED(handle >= first_handle && handle < first_handle + cards(), invalid_device)

EXPORT int cuDeviceGet(int *card, int ordinal) { STARTED; CARD(ordinal + first_handle); *card = ordinal + first_handle; return success; }

EXPORT int cuDeviceGetName(char *name, int size, int card) {
	STARTED; CARD(card);
	snprintf(name, size, "emulated card %d", card - first_handle);
	return success;
}

EXPORT int cuDeviceGetAttribute(int *value, int attribute, int card) {
	STARTED; CARD(card); NEED(attribute == 75 || attribute == 76, invalid_value);
	*value = attribute == 75 ? capability() / 10 : capability() % 10;
	return success;
}

EXPORT int cuDevicePrimaryCtxRetain(Context **context, int card) {
	STARTED; CARD(card);
	(*context = &contexts[card - first_handle])->holders++;
	return success;
}

EXPORT int cuDevicePrimaryCtxRelease_v2(int card) {
	STARTED; NEED(unsigned(card - first_handle) < std::size(contexts), invalid_device);
	Context &context = contexts[card - first_handle];
	NEED(context.holders > 0, invalid_context);
	if (--context.holders == 0) context.failure = success;
	return success;
}

EXPORT int cuCtxSetCurrent(Context *context) { STARTED; UNCAPTURED; current = context; return success; }

EXPORT int cuMemGetInfo_v2(size_t *free, size_t *total) {
	WORKING;
	*total = capacity(), *free = std::max(capacity() - counts.allocated, int64_t(0));
	return success;
}

EXPORT int cuMemAlloc_v2(char **address, size_t size) {
	WORKING; UNCAPTURED; NEED(size > 0, invalid_value);
	Allocation *a = counts.allocated + int64_t(size) <= capacity() ? allocate(size, current->card) : nullptr;
	if (!a) return out_of_memory;
	*address = addresses + a->start, counts.allocated += size;
	return success;
}

EXPORT int cuMemFree_v2(uint64_t address) {
	IN_CONTEXT; UNCAPTURED;
	Allocation *a = on_card(address, 1);
	NEED(a && a->start == offset_of(address) && !awaited(a), invalid_value);
	counts.allocated -= a->size;
	release(a);
	return success;
}

EXPORT int cuMemAllocHost_v2(char **host, size_t size) {
	WORKING; UNCAPTURED;
	pinned[*host = reserve(size, PROT_READ | PROT_WRITE)] = size;
	return success;
}

EXPORT int cuMemFreeHost(char *host) {
	IN_CONTEXT; UNCAPTURED; NEED(pinned.count(host), invalid_value);
	munmap(host, pinned[host]);
	pinned.erase(host);
	return success;
}

EXPORT int cuStreamCreate(Stream **s, unsigned flags) {
	WORKING; NEED(flags == 1, invalid_value); // a blocking stream's capture is spoiled by work on the default stream
	streams.insert(*s = new Stream{current});
	return success;
}

EXPORT int cuStreamDestroy_v2(Stream *s) {
	IN_CONTEXT; UNCAPTURED; OWN(s); NEED(s->pending.empty(), invalid_value);
	streams.erase(s);
	return success;
}

EXPORT int cuStreamSynchronize(Stream *s) {
	IN_CONTEXT; UNCAPTURED; OWN(s);
	for (Task &task : std::exchange(s->pending, {})) {
		std::string why = current->failure ? "" : task.run();
		if (!why.empty()) current->failure = refuse(illegal_address, __func__, why);
	}
	return current->failure;
}

int transfer(uint64_t address, char *host, size_t size, Stream *s, bool up) {
	WORKING; OWN(s); NEED(on_card(address, size) && is_pinned(host, size), invalid_value);
	char *far = contents + offset_of(address);
	add(s, {[=] {
		memcpy(up ? far : host, up ? host : far, size);
		(up ? counts.uploaded : counts.downloaded) += size;
		return "";
	}, {on_card(address, size)}});
	return success;
}

EXPORT int cuMemcpyHtoDAsync_v2(uint64_t to, char *from, size_t size, Stream *s) { return transfer(to, from, size, s, true); }
EXPORT int cuMemcpyDtoHAsync_v2(char *to, uint64_t from, size_t size, Stream *s) { return transfer(from, to, size, s, false); }

// The stand-in's cubin is a line with the architecture, and the source. g++ builds that once, beside this library.
EXPORT int cuModuleLoadData(Module **module, const char *image) {
	int arch = 0, skip = 0;
	std::string source = sscanf(image, "sm_%d\n%n", &arch, &skip) == 1 ? image + skip : "";
	Dl_info self;
	dladdr((void *)cuInit, &self);
	std::filesystem::path folder = std::filesystem::canonical(self.dli_fname).parent_path();
	std::string library = folder / ("kernels-" + std::to_string(std::hash<std::string>()(source)) + ".so");
	if (::access(library.c_str(), R_OK) != 0) {
		std::string partial = library + "." + std::to_string(gettid());
		std::ofstream(partial + ".cc") << source;
		const char *command[] = {"sh", nullptr, partial.c_str(), library.c_str(), nullptr};
		std::string script = folder / "compile.sh";
		command[1] = script.c_str();
		pid_t child;
		if (posix_spawnp(&child, "sh", nullptr, nullptr, (char **)command, environ) == 0)
			while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {}
	}
	WORKING; UNCAPTURED; NEED(arch / 10 == capability() / 10 && arch <= capability(), no_binary);
	void *code = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
	if (!code) return refuse(invalid_image, __func__, dlerror());
	modules.insert(*module = new Module{code, source});
	return success;
}

EXPORT int cuModuleUnload(Module *module) {
	IN_CONTEXT; UNCAPTURED; NEED(modules.erase(module), invalid_handle);
	for (Function *f : module->functions) functions.erase(f);
	run.shared.clear();
	dlclose(module->library);
	delete module;
	return success;
}

EXPORT int cuModuleGetFunction(Function **f, Module *module, const char *name) {
	WORKING; NEED(modules.count(module), invalid_handle); NEED(dlsym(module->library, name), not_found);
	size_t at = module->source.find(std::string("KERNEL ") + name + "("), parameters = 0;
	std::istringstream list(module->source.substr(at, module->source.find(')', at) - at));
	for (std::string p; getline(list, p, ','); parameters++) {
		bool word = p.find('*') != p.npos || p.find("i64 ") != p.npos || p.find("u64 ") != p.npos;
		NEED(word && parameters < max_parameters, invalid_value);
	}
	functions.insert(*f = new Function{dlsym(module->library, name), name, parameters, current});
	module->functions.push_back(*f);
	return success;
}

EXPORT int cuLaunchKernel(Function *f, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads, unsigned block_y, unsigned block_z,
		unsigned shared_bytes, Stream *s, uint64_t **parameters, void **extra) {
	WORKING; OWN(s); NEED(functions.count(f) && f->context == current, invalid_handle);
	NEED(blocks > 0 && blocks <= INT32_MAX && threads > 0 && threads <= max_threads && threads % 32 == 0, invalid_value);
	NEED(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && shared_bytes == 0 && !extra, invalid_value);
	Task task;
	std::vector<uint64_t> words;
	for (size_t i = 0; i < f->parameters; i++) {
		words.push_back(*parameters[i]);
		if (Allocation *a = on_card(words[i], 1)) task.uses.push_back(a);
	}
	task.run = [=] {
		counts.launches++;
		std::string why = functions.count(f) ? run_kernel(f->code, f->context->card, blocks, threads, words) : "an unloaded kernel";
		return why.empty() ? why : f->name + ": " + why;
	};
	add(s, task);
	return success;
}

EXPORT int cuStreamBeginCapture_v2(Stream *s, int mode) {
	WORKING; UNCAPTURED; OWN(s); NEED(mode == 1 && !s->capturing, invalid_value);
	capturing = s, s->capturing = true, s->spoiled = false;
	return success;
}

EXPORT int cuStreamEndCapture(Stream *s, Graph **graph) {
	WORKING; OWN(s); NEED(capturing == s, capture_wrong_thread);
	capturing = nullptr, s->capturing = false, *graph = nullptr;
	std::vector<Task> tasks = std::exchange(s->captured, {});
	NEED(!s->spoiled, capture_invalidated);
	graphs.insert(*graph = new Graph{tasks});
	return success;
}

EXPORT int cuGraphInstantiateWithFlags(Graph **executable, Graph *graph, uint64_t flags) {
	WORKING; UNCAPTURED; NEED(graphs.count(graph) && !graph->executable && flags == 0, invalid_value);
	if (counts.allocated >= capacity()) return out_of_memory;
	graphs.insert(*executable = new Graph{graph->tasks, true});
	return success;
}

int destroy(Graph *graph, bool executable) {
	IN_CONTEXT; NEED(graphs.count(graph) && graph->executable == executable, invalid_value);
	graphs.erase(graph);
	delete graph;
	return success;
}

EXPORT int cuGraphDestroy(Graph *graph) { return destroy(graph, false); }
EXPORT int cuGraphExecDestroy(Graph *graph) { return destroy(graph, true); }

EXPORT int cuGraphLaunch(Graph *graph, Stream *s) {
	WORKING; UNCAPTURED; OWN(s); NEED(graphs.count(graph) && graph->executable, invalid_value);
	for (Task &task : graph->tasks)
		for (Allocation *a : task.uses) NEED(a->live, invalid_value);
	s->pending.insert(s->pending.end(), graph->tasks.begin(), graph->tasks.end());
	counts.replays++;
	return success;
}
