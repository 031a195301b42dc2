// One library that stands in for NVIDIA's driver, NVRTC and cuBLAS, and runs kernels on the host.

#include <dlfcn.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>
#include <utility>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

#include "memory.h"
#include "threads.h"
#include "driver.h"
#include "cublas.h"
#include "nvrtc.h"
