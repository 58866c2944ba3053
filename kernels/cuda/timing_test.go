package cuda_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/tadpole/tadpole/kernels/cuda"
	"github.com/tadpole/tadpole/memory"
)

func TestTimedCopy(t *testing.T) {
	gpu, err := cuda.Driver().Open(0)
	if err != nil {
		t.Skip(err)
	}
	defer gpu.Close()
	timer := gpu.(interface {
		Copy(s memory.Stream, dst, src memory.Block, size int) error
		Time(s memory.Stream, queue func() error) (time.Duration, error)
	})
	const size = 1 << 20
	src, srcErr := gpu.Alloc(size)
	dst, dstErr := gpu.Alloc(size)
	pinned, err := gpu.AllocPinned(2)
	if err := cmp.Or(srcErr, dstErr, err); err != nil {
		t.Fatal(err)
	}
	pinned[0] = 7
	elapsed, err := timer.Time(memory.Main, func() error {
		return cmp.Or(gpu.Upload(memory.Main, src, size-1, pinned[:1]), timer.Copy(memory.Main, dst, src, size),
			gpu.Download(memory.Main, pinned[1:], dst, size-1))
	})
	if err != nil || elapsed <= 0 || pinned[1] != 7 {
		t.Errorf("copied %d in %v, with the error %v", pinned[1], elapsed, err)
	}
	if err := cmp.Or(gpu.Free(src), gpu.Free(dst), gpu.FreePinned(pinned)); err != nil {
		t.Error(err)
	}
}
