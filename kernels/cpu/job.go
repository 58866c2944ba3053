package cpu

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/shape"
)

// These are variables only so that tests can reach both paths with small data.
var (
	// workerBytes is the least memory traffic that repays waking a goroutine.
	workerBytes = 256 << 10
	// streamBytes is the traffic from which an output would not stay in the cache anyway, so that
	// reading its lines before overwriting them is a waste.
	streamBytes = 32 << 20
)

// A job is one op on its way through the device. Jobs are pooled, so a call allocates nothing.
type job struct {
	op      *device.Op
	loops   *simd.Set
	args    [shape.MaxOperands]operand
	values  [shape.MaxOperands]uint64 // the memory of immediate operands
	traffic int                       // bytes read plus bytes written
	large   bool                      // the data will not stay in the cache
	stream  bool                      // write the output past the cache

	loop  shape.Loop // op's loop, as the kernel rearranges it
	tiles tiling

	elementwisePlan
	comparePlan
	maskPlan
	hotPlan
	scanPlan
	summaryPlan
	sequencePlan

	crew
}

// An operand is where an op's argument lies.
type operand struct {
	base  unsafe.Pointer
	dtype shape.DType
	size  int
}

func (o *operand) at(offset int) unsafe.Pointer { return unsafe.Add(o.base, offset*o.size) }

func (o *operand) element(offset int) number.Number {
	return number.Load(o.dtype, bytesAt(o.at(offset), o.size), 0)
}

var jobs = sync.Pool{New: func() any {
	j := new(job)
	j.help = j.helpOut
	return j
}}

func newJob(d *Device, op *device.Op) *job {
	j := jobs.Get().(*job)
	j.op, j.loops, j.workers, j.traffic = op, d.loops, d.workers, 0
	for i := range op.Args {
		arg := &op.Args[i]
		j.args[i] = operand{unsafe.Pointer(unsafe.SliceData(arg.Host)), arg.DType, arg.DType.Size()}
		if arg.Immediate {
			j.args[i].base = unsafe.Pointer(&j.values[i])
			number.Number{DType: arg.DType, Bits: arg.Value}.Store(bytesAt(j.args[i].base, 8), 0)
		}
		j.traffic += op.Bytes(i)
	}
	j.large = j.traffic >= streamBytes
	j.stream = j.large && d.loops.StreamLines != nil && op.Bytes(device.Out) >= streamBytes/8
	j.loop.Set(&op.Loop)
	return j
}

// finish returns the job to the pool, and its first fault to the caller.
func (j *job) finish() error {
	fault := j.fault.Swap(nil)
	j.op, j.args = nil, [shape.MaxOperands]operand{}
	jobs.Put(j)
	if fault != nil {
		return *fault
	}
	return nil
}

// directTile returns the size of a tile that needs no scratch memory: smaller than directBytes if
// the workers would otherwise have too few.
func (j *job) directTile() int {
	if j.workers == 1 || j.traffic < 2*workerBytes {
		return directBytes
	}
	return min(max(j.traffic/j.workers/sharesPerWorker, directBytes/16), directBytes)
}

// eachTile runs body over ranges of j.tiles.
func (j *job) eachTile(body func(w *worker, from, to int)) {
	j.parallel(j.tiles.grid.Len(), j.traffic, body)
}

// portion returns where part i of n starts, when total is cut evenly.
func portion(total, i, n int) int { return total/n*i + min(i, total%n) }

// catchFault turns a bad memory access into an error. A mapped file that shrinks causes one.
func (j *job) catchFault() {
	switch cause := recover().(type) {
	case nil:
	case interface {
		runtime.Error
		Addr() uintptr
	}:
		err := fmt.Errorf("a tensor's memory is gone, as when a mapped file shrinks: %w", cause)
		j.fault.CompareAndSwap(nil, &err)
	default:
		panic(cause)
	}
}

func bytesAt(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

func sliceAt[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

func abs(n int) int { return max(n, -n) }

func ceilDiv(n, d int) int { return (n + d - 1) / d }
