// Writes the axes of a loop that is too deep for a kernel's parameters to device memory. Unlike a
// copy from the host, a launch needs no pinned buffer that outlives the call.
#include "op.cuh"

struct DescribeArgs {
  u64 address;
  Axis axes[2];
};

INLINE void describe(const Op&, const DescribeArgs& a) {
  if (threadIdx.x != 0) return;
  store(a.address, a.axes[0]);
  store(a.address + sizeof(Axis), a.axes[1]);
}

KERNEL(describe_axes, 1, describe)
