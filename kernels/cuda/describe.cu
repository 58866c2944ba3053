// Writes the axes of a loop that is too deep for a kernel's parameters to device memory. Unlike a
// copy from the host, a launch needs no pinned buffer that outlives the call.
#include "op.cuh"

struct DescribeArgs {
  u64 address;
  u64 axes[2 * sizeof(Axis) / 8];
};

INLINE void describe(const Op&, const DescribeArgs& a) {
  if (threadIdx.x != 0) return;
  UNROLL for (u32 i = 0; i < sizeof a.axes / 8; i++) store(a.address + 8 * i, a.axes[i]);
}

KERNEL(describe_axes, 1, describe)
