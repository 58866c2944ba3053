// Runs the kernels on the host, with a block's threads as fibers.
#pragma once
#include <cstdint>

struct Kernel {
  const char* name;
  int params;  // each is one 64-bit slot
  void* entry;
};

// find_kernel returns the kernel of that name, or nullptr.
const Kernel* find_kernel(const char* name);

// run_grid runs every block of a launch, and returns nullptr or what the kernel did wrong. Calls
// must not overlap. TADPOLE_STANDIN_WARPS=backward runs blocks, warps and lanes last to first.
const char* run_grid(const Kernel*, const unsigned grid[3], const unsigned block[3], const uint64_t* params);
