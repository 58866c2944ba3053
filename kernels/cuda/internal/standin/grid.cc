// The scheduler is as unfair as a GPU may be: one lane runs until it must wait, and one warp runs
// until it reaches a barrier. Code that counts on threads keeping pace therefore fails.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include "grid.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "../../geometry.cuh"
#include "shim.h"

extern char __start_standin_kernels[], __stop_standin_kernels[];
extern char __start_standin_shared[], __stop_standin_shared[];

uint3 threadIdx, blockIdx, gridDim;

namespace {

constexpr size_t kStack = 64 << 10, kGuard = 4 << 10;

enum class State { ready, at_exchange, at_barrier, done };

struct Fiber {
  jmp_buf context;
  State state;
  int site;
  unsigned value;
};

Fiber fibers[THREADS];
Fiber* running;
jmp_buf scheduler;
unsigned exchanged[WARP];

const Kernel* kernel;
const uint64_t* slots;
bool backward;
const char* failure;

unsigned in_order(unsigned i, unsigned n) { return backward ? n - 1 - i : i; }

__attribute__((noinline)) void suspend(State state, int site) {
  running->state = state;
  running->site = site;
  if (!_setjmp(running->context)) _longjmp(scheduler, 1);
}

__attribute__((noinline)) void resume(unsigned thread) {
  running = &fibers[thread];
  threadIdx = {thread, 0, 0};
  if (!_setjmp(scheduler)) _longjmp(running->context, 1);
}

template <size_t... I>
void call_kernel(std::index_sequence<I...>) {
  reinterpret_cast<void (*)(decltype(u64{I})...)>(kernel->entry)(slots[I]...);
}

void fiber_main() {
  for (;;) {
    suspend(State::done, 0);
    call_kernel(std::make_index_sequence<SLOTS>());
  }
}

__attribute__((noinline)) void start_fiber(unsigned thread, char* stack) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stack, 0, kStack};
  context.uc_link = nullptr;
  makecontext(&context, fiber_main, 0);
  running = &fibers[thread];
  if (!_setjmp(scheduler)) setcontext(&context);
}

// start_fibers puts every fiber at the top of its loop. Switching by longjmp from then on spares
// the system call that swapcontext makes.
bool start_fibers() {
  static void* stacks = mmap(nullptr, THREADS * (kGuard + kStack), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stacks == MAP_FAILED) return false;
  for (unsigned thread = 0; thread < THREADS; thread++) {
    char* guard = static_cast<char*>(stacks) + thread * (kGuard + kStack);
    mprotect(guard, kGuard, PROT_NONE);
    start_fiber(thread, guard + kGuard);
  }
  return true;
}

// together reports whether n threads have all stopped at the same place.
bool together(const Fiber* first, unsigned n) {
  for (unsigned i = 1; i < n; i++) {
    if (first[i].state != first->state || first[i].site != first->site) return false;
  }
  return true;
}

// run_warp runs a warp to its next barrier or to its end.
void run_warp(unsigned first) {
  for (;;) {
    for (unsigned lane = 0; lane < WARP && !failure; lane++) resume(first + in_order(lane, WARP));
    if (!failure && !together(&fibers[first], WARP)) failure = "a warp's lanes diverged at a shuffle, a ballot or a barrier";
    if (failure || fibers[first].state != State::at_exchange) return;
    for (unsigned lane = 0; lane < WARP; lane++) exchanged[lane] = fibers[first + lane].value;
  }
}

void run_block() {
  std::memset(__start_standin_shared, 0xfb, __stop_standin_shared - __start_standin_shared);
  do {
    for (unsigned warp = 0; warp < THREADS / WARP && !failure; warp++) run_warp(in_order(warp, THREADS / WARP) * WARP);
    if (!failure && !together(fibers, THREADS)) failure = "a deadlock: not every thread reached the same barrier";
  } while (!failure && fibers[0].state != State::done);
}

}  // namespace

void standin::barrier(int site) { suspend(State::at_barrier, site); }

const unsigned* standin::exchange(unsigned mask, unsigned value, int site) {
  if (mask != ALL_LANES) fault("a shuffle or a ballot among part of a warp");
  running->value = value;
  suspend(State::at_exchange, site);
  return exchanged;
}

void standin::fault(const char* what) {
  failure = what;
  _longjmp(scheduler, 1);
}

// The library's own symbol table is the registry.
const Kernel* find_kernel(const char* name) {
  static std::mutex mutex;
  static std::map<std::string, Kernel> found;
  static void* library = [] {
    Dl_info self;
    return dladdr(__start_standin_kernels, &self) ? dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  }();
  char* entry = static_cast<char*>(dlsym(library, name));
  if (entry < +__start_standin_kernels || entry >= +__stop_standin_kernels) return nullptr;
  std::lock_guard<std::mutex> lock(mutex);
  auto& [key, known] = *found.try_emplace(name, Kernel{nullptr, SLOTS, entry}).first;
  if (!known.name) known.name = key.c_str();
  return &known;
}

const char* run_grid(const Kernel* launched, const unsigned grid[3], const unsigned block[3], const uint64_t* params) {
  static bool started;
  if (block[0] != THREADS || block[1] != 1 || block[2] != 1) return "the block is not the one that the kernels are written for";
  if (!started && !(started = start_fibers())) return "no memory for the fibers' stacks";
  const char* order = std::getenv("TADPOLE_STANDIN_WARPS");
  backward = order && std::strcmp(order, "backward") == 0;
  kernel = launched;
  slots = params;
  failure = nullptr;
  gridDim = {grid[0], grid[1], grid[2]};
  for (unsigned z = 0; z < grid[2]; z++) {
    for (unsigned y = 0; y < grid[1]; y++) {
      for (unsigned x = 0; x < grid[0]; x++) {
        blockIdx = {in_order(x, grid[0]), in_order(y, grid[1]), in_order(z, grid[2])};
        run_block();
        if (!failure) continue;
        static char message[256];
        std::snprintf(message, sizeof message, "%s, block (%u, %u, %u): %s", kernel->name, blockIdx.x, blockIdx.y, blockIdx.z, failure);
        started = false;  // the fibers are stuck inside the kernel
        return message;
      }
    }
  }
  return nullptr;
}
