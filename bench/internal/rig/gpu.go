package rig

import (
	"cmp"
	"errors"
	"time"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/bench/internal/paired"
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/memory"
)

// A timer is an accelerator with a clock of its own.
type timer interface {
	// Time waits for the work that queue puts on a stream, and returns how long the device took.
	Time(s memory.Stream, queue func() error) (time.Duration, error)
}

// A copier is an accelerator whose driver copies between blocks, with no kernel of ours.
type copier interface {
	Copy(s memory.Stream, dst, src memory.Block, size int) error
}

// A watcher is a driver that tells which accelerator the engine started.
type watcher struct {
	device.Driver
	gpu *gpu
}

func (w watcher) Open(index int) (device.Accelerator, error) {
	started, err := w.Driver.Open(index)
	if err == nil {
		w.gpu.Accelerator = started
	}
	return started, err
}

// A gpu is the engine's accelerator, and the memory that its ceilings use.
type gpu struct {
	device.Accelerator
	blocks  [2]memory.Block
	pinned  [2][]byte
	tensors [2]*tadpole.Tensor
}

func (g *gpu) timed(call func() error) paired.Contender {
	return func(calls int) (time.Duration, error) {
		queue := func() error {
			_, err := paired.Clocked(call)(calls)
			return err
		}
		if err := g.Sync(memory.Main); err != nil {
			return 0, err
		}
		if t, ok := g.Accelerator.(timer); ok {
			return t.Time(memory.Main, queue)
		}
		return paired.Clocked(func() error { return cmp.Or(queue(), g.Sync(memory.Main)) })(1)
	}
}

// reserve replaces the ceilings' memory with two blocks of at least size bytes.
func (g *gpu) reserve(size int) error {
	err := g.free()
	for i := 0; i < len(g.blocks) && err == nil; i++ {
		var block memory.Block
		if block, err = g.Alloc((size/memory.BlockAlign + 1) * memory.BlockAlign); err == nil {
			g.blocks[i] = block
		}
	}
	return err
}

func (g *gpu) free() (err error) {
	for i := range g.blocks {
		if g.blocks[i].Size > 0 {
			err = errors.Join(err, g.Free(g.blocks[i]))
		}
		if g.pinned[i] != nil {
			err = errors.Join(err, g.FreePinned(g.pinned[i]))
		}
		g.tensors[i].Release()
	}
	*g = gpu{Accelerator: g.Accelerator}
	return err
}

// deviceCopy copies size bytes within the device: by the driver if it can, or else by the engine.
func (r *Rig) deviceCopy(size int) (paired.Contender, error) {
	g := &r.gpu
	if c, ok := g.Accelerator.(copier); ok {
		return g.timed(func() error { return c.Copy(memory.Main, g.blocks[0], g.blocks[1], size) }), g.reserve(size)
	}
	err := g.free()
	for i := 0; i < len(g.tensors) && err == nil; i++ {
		g.tensors[i], err = r.Engine.Alloc(r.Name, tadpole.Uint32, size/4)
	}
	return g.timed(func() error {
		_, err := r.Engine.Cast(g.tensors[0], g.tensors[1], 0)
		return err
	}), err
}

// Link returns the ceiling for host data: pinned copies up and down at once, on a stream each. It
// ends the use of any earlier ceiling.
func (r *Rig) Link(up, down int) (paired.Contender, error) {
	const upStream, downStream = memory.Main + 1, memory.Main + 2
	g, chunk := &r.gpu, min(max(up, down), 64<<20)
	err := g.reserve(chunk)
	for i := 0; i < len(g.pinned) && err == nil; i++ {
		g.pinned[i], err = g.AllocPinned(chunk)
	}
	return paired.Clocked(func() (err error) {
		for at := 0; at < max(up, down) && err == nil; at += chunk {
			if at < up {
				err = g.Upload(upStream, g.blocks[0], 0, g.pinned[0][:min(chunk, up-at)])
			}
			if at < down {
				err = cmp.Or(err, g.Download(downStream, g.pinned[1][:min(chunk, down-at)], g.blocks[1], 0))
			}
		}
		return cmp.Or(err, g.Sync(upStream), g.Sync(downStream))
	}), err
}
