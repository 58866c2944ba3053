package cuda

import (
	"github.com/tadpole/tadpole/kernels/cuda/internal/libcuda"
	"github.com/tadpole/tadpole/memory"
)

// These methods make a gpu a [memory.Space]. A block's handle is its address on the device.

func (d *gpu) Alloc(size int) (memory.Block, error) {
	block := memory.Block{Size: size}
	err := d.call("cuMemAlloc", func() (r libcuda.Result) {
		block.Handle, r = d.lib.MemAlloc(size)
		return r
	})
	return block, err
}

func (d *gpu) Free(b memory.Block) error {
	return d.call("cuMemFree", func() libcuda.Result { return d.lib.MemFree(b.Handle) })
}

func (d *gpu) AllocPinned(size int) (pinned []byte, err error) {
	err = d.call("cuMemHostAlloc", func() (r libcuda.Result) {
		pinned, r = d.lib.MemHostAlloc(size)
		return r
	})
	return pinned, err
}

func (d *gpu) FreePinned(pinned []byte) error {
	return d.call("cuMemFreeHost", func() libcuda.Result { return d.lib.MemFreeHost(pinned) })
}

func (d *gpu) Upload(s memory.Stream, dst memory.Block, offset int, src []byte) error {
	return d.call("cuMemcpyHtoDAsync", func() libcuda.Result {
		return d.lib.MemcpyHtoDAsync(dst.Handle+uint64(offset), src, d.streams[s].handle)
	})
}

func (d *gpu) Download(s memory.Stream, dst []byte, src memory.Block, offset int) error {
	return d.call("cuMemcpyDtoHAsync", func() libcuda.Result {
		return d.lib.MemcpyDtoHAsync(dst, src.Handle+uint64(offset), d.streams[s].handle)
	})
}

func (d *gpu) Sync(s memory.Stream) error {
	return tooLate(d.call("cuStreamSynchronize", func() libcuda.Result { return d.lib.StreamSynchronize(d.streams[s].handle) }))
}
