// Package libcuda is the part of NVIDIA's driver API that Tadpole calls, with two bindings behind
// it: gorgonia.org/cu in builds tagged cu, and purego in all others. Neither touches the driver
// before [Load], so a program starts on a machine that has none.
//
// It imports nothing else from Tadpole but the trampolines.
package libcuda

// File is the driver's library. The dynamic loader finds it, so LD_LIBRARY_PATH applies.
const File = "libcuda.so.1"

// The driver's handles.
type (
	// A Device is a CUdevice.
	Device int32
	// A Context is a CUcontext.
	Context uintptr
	// A Stream is a CUstream.
	Stream uintptr
	// An Event is a CUevent.
	Event uintptr
	// A Module is a CUmodule.
	Module uintptr
	// A Function is a CUfunction.
	Function uintptr
)

// A Result is a CUresult.
type Result int32

// The results that Tadpole tells apart.
const (
	Success        Result = 0
	OutOfMemory    Result = 2
	StubLibrary    Result = 34
	NoDevice       Result = 100
	DriverMismatch Result = 803
)

// An Attribute is a CUdevice_attribute.
type Attribute int32

// The attributes that Tadpole reads.
const (
	Multiprocessors Attribute = 16
	CapabilityMajor Attribute = 75
	CapabilityMinor Attribute = 76
)

// API has one method for each driver call, named as in cuda.h without the prefix.
type API interface {
	// These two work before Init. GetErrorName gives "" for a result that the driver does not know.
	GetErrorName(r Result) string
	DriverGetVersion() (int, Result)

	Init() Result
	DeviceGetCount() (int, Result)
	DeviceGet(ordinal int) (Device, Result)
	DeviceGetName(d Device) (string, Result)
	DeviceTotalMem(d Device) (int, Result)
	DeviceGetAttribute(d Device, a Attribute) (int, Result)
	DevicePrimaryCtxRetain(d Device) (Context, Result)
	DevicePrimaryCtxRelease(d Device) Result

	// A context is current on a thread, so the goroutine must stay locked to its own from
	// CtxPushCurrent to CtxPopCurrent. All the calls below need a current context.
	CtxPushCurrent(c Context) Result
	CtxPopCurrent() Result

	MemAlloc(size int) (uint64, Result)
	MemFree(address uint64) Result
	MemHostAlloc(size int) ([]byte, Result)
	MemFreeHost(pinned []byte) Result
	// The copies outlive the call, so their host side must come from MemHostAlloc.
	MemcpyHtoDAsync(dst uint64, src []byte, s Stream) Result
	MemcpyDtoHAsync(dst []byte, src uint64, s Stream) Result
	MemcpyDtoDAsync(dst, src uint64, size int, s Stream) Result

	// StreamCreate makes a stream that does not wait for other code's work on the default stream.
	StreamCreate() (Stream, Result)
	StreamSynchronize(s Stream) Result
	StreamDestroy(s Stream) Result

	EventCreate() (Event, Result)
	EventRecord(e Event, s Stream) Result
	EventSynchronize(e Event) Result
	EventElapsedTime(start, end Event) (milliseconds float32, r Result)
	EventDestroy(e Event) Result

	// ModuleLoadDataEx compiles PTX. On failure, log holds the compiler's errors.
	ModuleLoadDataEx(ptx []byte) (m Module, log string, r Result)
	ModuleGetFunction(m Module, name string) (Function, Result)
	ModuleUnload(m Module) Result
	// LaunchKernel queues a kernel whose parameters are all 64 bits wide. It does not keep params.
	LaunchKernel(f Function, grid, block [3]uint32, s Stream, params []uint64) Result
}

const logSize = 4096
