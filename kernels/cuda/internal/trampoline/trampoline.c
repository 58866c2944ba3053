//go:build cu && linux && (amd64 || arm64)

#include <cuda.h>
#include <dlfcn.h>

// Each function of the driver is defined here as a jump through a slot, which leaves its arguments
// as they are. The names pass through cuda.h's macros, so they get the same version suffixes as cu's
// calls. They are hidden, so that the driver and other libraries never bind to them.
#if defined(__x86_64__)
#define JUMP(slot) "jmp *" slot "(%rip)"
#else
#define JUMP(slot) "adrp x16, " slot "\nldr x16, [x16, :lo12:" slot "]\nbr x16"
#endif

static CUresult not_loaded(void) { return CUDA_ERROR_NOT_INITIALIZED; }

#define DEFINE(symbol)                                                                     \
  __attribute__((visibility("hidden"), used)) void* tadpole_##symbol = (void*)not_loaded;  \
  __asm__(".pushsection .text\n.balign 8\n.globl " #symbol "\n.hidden " #symbol "\n"       \
          ".type " #symbol ", %function\n" #symbol ":\n" JUMP("tadpole_" #symbol) "\n.popsection");
#define X(name) DEFINE(name)
#include "functions.h"
#undef X

// cu calls this as the program starts, and exits if it fails. tadpole_init is the real call.
__attribute__((visibility("hidden"))) CUresult cuInit(unsigned int flags) { return CUDA_SUCCESS; }

static void* init_slot = (void*)not_loaded;

CUresult tadpole_init(void) { return ((CUresult(*)(unsigned int))init_slot)(0); }

static void fill(void** slot, void* library, const char* symbol) {
  void* function = dlsym(library, symbol);
  if (function) *slot = function;
}

// tadpole_load points the slots at a library's functions. It returns NULL or the loader's message.
const char* tadpole_load(const char* file) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!library) return dlerror();
  fill(&init_slot, library, "cuInit");
#define FILL(symbol) fill(&tadpole_##symbol, library, #symbol);
#define X(name) FILL(name)
#include "functions.h"
  return NULL;
}
