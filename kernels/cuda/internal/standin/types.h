// The driver API's types. With -DCHECK_CUDA_H they come from cuda.h, and the compiler checks the
// stand-in's prototypes and constants against NVIDIA's. Without it, the stand-in needs only g++.
#pragma once

#define RESULTS(X)                          \
  X(CUDA_SUCCESS, 0)                        \
  X(CUDA_ERROR_INVALID_VALUE, 1)            \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)            \
  X(CUDA_ERROR_NOT_INITIALIZED, 3)          \
  X(CUDA_ERROR_NO_DEVICE, 100)              \
  X(CUDA_ERROR_INVALID_DEVICE, 101)         \
  X(CUDA_ERROR_INVALID_CONTEXT, 201)        \
  X(CUDA_ERROR_INVALID_PTX, 218)            \
  X(CUDA_ERROR_INVALID_HANDLE, 400)         \
  X(CUDA_ERROR_NOT_FOUND, 500)              \
  X(CUDA_ERROR_NOT_READY, 600)              \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)        \
  X(CUDA_ERROR_LAUNCH_FAILED, 719)

#define ATTRIBUTES(X)                                  \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)      \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)  \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

#define JIT_OPTIONS(X)          \
  X(CU_JIT_ERROR_LOG_BUFFER, 5) \
  X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)

#define STREAM_FLAGS(X) X(CU_STREAM_NON_BLOCKING, 1)

#ifdef CHECK_CUDA_H

#include <cuda.h>
#define CHECK(name, value) static_assert(name == value);
RESULTS(CHECK) ATTRIBUTES(CHECK) JIT_OPTIONS(CHECK) STREAM_FLAGS(CHECK)
#undef CHECK

#else

#define DECLARE(name, value) name = value,
enum CUresult : int { RESULTS(DECLARE) };
enum CUdevice_attribute : int { ATTRIBUTES(DECLARE) };
enum CUjit_option : int { JIT_OPTIONS(DECLARE) };
enum CUstream_flags : int { STREAM_FLAGS(DECLARE) };
#undef DECLARE
using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct CUctx_st*;
using CUstream = struct CUstream_st*;
using CUevent = struct CUevent_st*;
using CUmodule = struct CUmod_st*;
using CUfunction = struct CUfunc_st*;

#endif
