// Put this folder first on the include path to build gorgonia.org/cu against CUDA 13, whose header
// gives five of the functions that cu calls new parameters. The driver still has the old ones.
#pragma once
#include_next <cuda.h>

// Newer headers also rename this one, to a function that older drivers lack.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float*, CUevent, CUevent);

#if CUDA_VERSION >= 13000
#undef cuCtxCreate
#undef cuMemAdvise
#undef cuMemPrefetchAsync
#undef cuGraphAddDependencies
#undef cuGraphGetEdges
#define cuCtxCreate cuCtxCreate_v2
CUresult cuCtxCreate(CUcontext*, unsigned int, CUdevice);
CUresult cuMemAdvise(CUdeviceptr, size_t, CUmem_advise, CUdevice);
CUresult cuMemPrefetchAsync(CUdeviceptr, size_t, CUdevice, CUstream);
CUresult cuGraphAddDependencies(CUgraph, const CUgraphNode*, const CUgraphNode*, size_t);
CUresult cuGraphGetEdges(CUgraph, CUgraphNode*, CUgraphNode*, size_t*);
#endif
