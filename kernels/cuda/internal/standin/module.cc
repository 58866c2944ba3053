// Modules and launches. The PTX is read only for its kernels' names and parameters: what runs is
// the same source, compiled for the host.
#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <set>

#include "driver.h"
#include "grid.h"

struct CUfunc_st {
  CUcontext context;
  const Kernel* kernel;
  unsigned max_threads;
};

struct CUmod_st {
  CUcontext context;
  std::string ptx;
  std::map<std::string, CUfunc_st> functions;
};

namespace {

constexpr unsigned kMaxThreads = 1024, kMaxParamBytes = 4096;
constexpr std::array<unsigned, 3> kMaxGrid = {0x7FFFFFFF, 65535, 65535}, kMaxBlock = {1024, 1024, 64};

std::set<CUmodule> modules;
std::set<CUfunction> functions;

void unload(CUmodule module) {
  for (auto& [name, function] : module->functions) functions.erase(&function);
  modules.erase(module);
  delete module;
}

int occurrences(const std::string& text, const char* word) {
  int count = 0;
  for (size_t at = text.find(word); at != text.npos; at = text.find(word, at + 1)) count++;
  return count;
}

bool within(const std::array<unsigned, 3>& dims, const std::array<unsigned, 3>& limits) {
  return std::equal(dims.begin(), dims.end(), limits.begin(), [](unsigned n, unsigned limit) { return n >= 1 && n <= limit; });
}

}  // namespace

int drop_modules(CUcontext context) {
  int count = 0;
  for (CUmodule module : std::set(modules)) {
    if (module->context == context) unload(module), count++;
  }
  return count;
}

EXPORT CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  Call call(Call::kContext);
  if (call.failure) return call.failure;
  char* log = nullptr;
  size_t log_size = 0;
  for (unsigned i = 0; i < count; i++) {
    switch (options[i]) {
      case CU_JIT_ERROR_LOG_BUFFER: log = static_cast<char*>(values[i]); break;
      case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: log_size = unsigned(uintptr_t(values[i])); break;
      default: return CUDA_ERROR_INVALID_VALUE;
    }
  }
  std::string ptx = static_cast<const char*>(image);
  if (!occurrences(ptx, ".version ")) {
    snprintf(log, log ? log_size : 0, "the PTX has no .version directive\n");
    return CUDA_ERROR_INVALID_PTX;
  }
  modules.insert(*module = new CUmod_st{call.context, std::move(ptx), {}});
  return CUDA_SUCCESS;
}

EXPORT CUresult cuModuleUnload(CUmodule module) {
  Call call(Call::kContext);
  if (call.refused) return call.refused;
  if (!modules.count(module) || module->context != call.context) return CUDA_ERROR_INVALID_HANDLE;
  unload(module);
  return call.failure;
}

EXPORT CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  Call call(Call::kContext);
  if (call.failure) return call.failure;
  if (!modules.count(module) || module->context != call.context) return CUDA_ERROR_INVALID_HANDLE;
  const size_t start = module->ptx.find(".entry " + std::string(name) + "(");
  if (start == std::string::npos) return CUDA_ERROR_NOT_FOUND;
  const Kernel* kernel = find_kernel(name);
  if (!kernel) die("%s is in the PTX and not in the source", name);

  const std::string header = module->ptx.substr(start, module->ptx.find('{', start) - start);
  const int params = occurrences(header, ".param "), wide = occurrences(header, ".u64 ") + occurrences(header, ".f64 ");
  if (params != kernel->params) die("%s has %d parameters in the PTX and %d in the source", name, params, kernel->params);
  if (wide != params) die("%s has a parameter that is not 64 bits wide", name);
  if (params * sizeof(uint64_t) > kMaxParamBytes) die("%s has more than %u bytes of parameters", name, kMaxParamBytes);
  unsigned max_threads = kMaxThreads;  // or its __launch_bounds__
  if (size_t at = header.find(".maxntid"); at != header.npos) sscanf(&header[at], ".maxntid %u", &max_threads);

  functions.insert(*function = &(module->functions[name] = {call.context, kernel, max_threads}));
  return CUDA_SUCCESS;
}

EXPORT CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                               unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** params,
                               void** extra) {
  Call call(Call::kContext);
  if (call.failure) return call.failure;
  if (!functions.count(function) || function->context != call.context) return CUDA_ERROR_INVALID_HANDLE;
  const Kernel* kernel = function->kernel;
  const std::array grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
  if (!within(grid, kMaxGrid) || !within(block, kMaxBlock) || block_x * block_y * block_z > function->max_threads ||
      shared_bytes || extra || (kernel->params && !params)) {
    return CUDA_ERROR_INVALID_VALUE;
  }

  Work work = {kernel->name, {}, {}};
  std::vector<uint64_t> slots;
  for (int i = 0; i < kernel->params; i++) {
    slots.push_back(*static_cast<const uint64_t*>(params[i]));
    // Any parameter that looks like a device address is taken for one.
    Allocation* a = allocation_near(slots.back());
    if (a && !a->pinned && !std::count(work.memory.begin(), work.memory.end(), a)) work.memory.push_back(a);
  }
  work.run = [=] {
    if (const char* fault = run_grid(kernel, grid.data(), block.data(), slots.data())) die("%s: %s", kernel->name, fault);
  };
  return enqueue(call, stream, std::move(work));
}
