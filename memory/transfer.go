package memory

import (
	"math/bits"
	"runtime"
	"sync"
)

const (
	// Lanes is the number of chunks in flight: one uploading, one computing, one downloading.
	Lanes = 3
	// MaxChunk is the most bytes that one lane carries at a time. It is long enough to hide a
	// transfer's latency, and short enough to fill the pipeline early.
	MaxChunk = 16 << 20
)

// A Lane is a stream with pinned memory of its own. The collector's memory cannot be the source or
// the target of a queued copy, so every transfer passes through a lane.
type Lane struct {
	Stream  Stream
	manager *Manager
	pinned  []byte
}

// Stage lends the lanes to one caller at a time, who must leave them idle.
func (m *Manager) Stage(use func(lanes *[Lanes]Lane) error) error {
	m.staging.Lock()
	defer m.staging.Unlock()
	if err := m.usable(); err != nil {
		return err
	}
	return use(&m.lanes)
}

// Pinned returns the lane's pinned memory, grown to size bytes. The lane must be idle.
func (l *Lane) Pinned(size int) ([]byte, error) {
	m := l.manager
	if size <= len(l.pinned) {
		return l.pinned[:size], nil
	}
	const least = 64 << 10
	err := m.do(func() error {
		if old := l.pinned; old != nil {
			l.pinned = nil
			m.pinned.Add(-int64(len(old)))
			if err := m.space.FreePinned(old); err != nil {
				return err
			}
		}
		pinned, err := m.space.AllocPinned(max(1<<bits.Len(uint(size-1)), least))
		if err == nil {
			l.pinned = pinned
			m.pinned.Add(int64(len(pinned)))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return l.pinned[:size], nil
}

// Upload queues a copy from the lane's pinned memory to a byte offset in a block.
func (l *Lane) Upload(dst Block, offset int, src []byte) error {
	m := l.manager
	err := m.Do(func() error { return m.space.Upload(l.Stream, dst, offset, src) })
	if err == nil {
		m.uploaded.Add(int64(len(src)))
	}
	return err
}

// Download queues a copy from a byte offset in a block to the lane's pinned memory.
func (l *Lane) Download(dst []byte, src Block, offset int) error {
	m := l.manager
	err := m.Do(func() error { return m.space.Download(l.Stream, dst, src, offset) })
	if err == nil {
		m.downloaded.Add(int64(len(dst)))
	}
	return err
}

// Wait waits for the work queued on the lane.
func (l *Lane) Wait() error { return l.manager.Sync(l.Stream) }

// read fills dst from the start of a block, once the work on Main has finished. While one chunk is
// copied out of pinned memory, the next ones are on their way.
func (m *Manager) read(dst []byte, src Block) error {
	return m.Stage(func(lanes *[Lanes]Lane) error {
		err := m.Sync(Main)
		var arriving [Lanes][]byte
		for chunk := 0; (chunk-Lanes)*MaxChunk < len(dst); chunk++ {
			lane, pinned := &lanes[chunk%Lanes], &arriving[chunk%Lanes]
			if *pinned != nil {
				if waitErr := lane.Wait(); waitErr != nil {
					return waitErr
				}
				copyInParallel(dst[(chunk-Lanes)*MaxChunk:], *pinned)
				*pinned = nil
			}
			if offset := chunk * MaxChunk; err == nil && offset < len(dst) {
				if *pinned, err = lane.Pinned(min(MaxChunk, len(dst)-offset)); err == nil {
					err = lane.Download(*pinned, src, offset)
				}
			}
		}
		return err
	})
}

// copyInParallel is copy on several cores. One core, faulting in new pages, is slower than the link.
func copyInParallel(dst, src []byte) {
	part := roundUp(len(src)/runtime.GOMAXPROCS(0), hugePage)
	var others sync.WaitGroup
	for at := part; at < len(src); at += part {
		others.Go(func() { copy(dst[at:], src[at:min(at+part, len(src))]) })
	}
	copy(dst, src[:min(part, len(src))])
	others.Wait()
}
