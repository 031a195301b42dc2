// NVRTC. Its cubin is the source. If STANDIN_NVRTC names the real library, that must accept the source too.

struct Program { std::string source, log, cubin; };

constexpr int invalid_option = 5, compilation_failed = 6;
constexpr int architectures[] = {75, 80, 86, 89, 90};

// Returns the real NVRTC's log if it fails.
std::string objections(const char *path, const std::string &source, int count, const char **options) {
	void *real = dlopen(path, RTLD_NOW | RTLD_LOCAL), *program;
	if (!real) return dlerror();
	auto call = [&](const char *name, auto... arguments) { return ((int (*)(decltype(arguments)...))dlsym(real, name))(arguments...); };
	if (call("nvrtcCreateProgram", &program, source.c_str(), "basin.cu", 0, (void *)0, (void *)0)) return "cannot make a program";
	std::string log;
	if (size_t size = 0; call("nvrtcCompileProgram", program, count, options)) {
		call("nvrtcGetProgramLogSize", program, &size);
		log.resize(size + 1, ' ');
		call("nvrtcGetProgramLog", program, log.data());
	}
	call("nvrtcDestroyProgram", &program);
	return log;
}

EXPORT int nvrtcVersion(int *major, int *minor) { *major = 13, *minor = 0; return 0; }
EXPORT const char *nvrtcGetErrorString(int) { return "the stand-in refused"; }
EXPORT int nvrtcGetNumSupportedArchs(int *count) { *count = std::size(architectures); return 0; }
EXPORT int nvrtcGetSupportedArchs(int *list) { memcpy(list, architectures, sizeof architectures); return 0; }
EXPORT int nvrtcCreateProgram(Program **p, const char *source, const char *, int, void *, void *) { *p = new Program{source}; return 0; }
EXPORT int nvrtcDestroyProgram(Program **p) { delete std::exchange(*p, nullptr); return 0; }
EXPORT int nvrtcGetProgramLogSize(Program *p, size_t *size) { *size = p->log.size() + 1; return 0; }
EXPORT int nvrtcGetProgramLog(Program *p, char *log) { memcpy(log, p->log.c_str(), p->log.size() + 1); return 0; }
EXPORT int nvrtcGetCUBINSize(Program *p, size_t *size) { *size = p->cubin.size() + 1; return 0; }
EXPORT int nvrtcGetCUBIN(Program *p, char *cubin) { memcpy(cubin, p->cubin.c_str(), p->cubin.size() + 1); return 0; }

EXPORT int nvrtcCompileProgram(Program *p, int count, const char **options) {
	int arch = 0;
	for (int i = 0; i < count; i++) sscanf(options[i], "--gpu-architecture=sm_%d", &arch);
	if (!std::count(std::begin(architectures), std::end(architectures), arch)) return invalid_option;
	if (const char *real = getenv("STANDIN_NVRTC"); real && *real) p->log = objections(real, p->source, count, options);
	p->cubin = "sm_" + std::to_string(arch) + "\n" + p->source;
	return p->log.empty() ? 0 : compilation_failed;
}
