package memory

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"sync"
)

// BlockAlign is the alignment of every block, and the unit of their sizes.
const BlockAlign = 256

type pool struct {
	mu                         sync.Mutex
	limit, inUse, peak, cached int
	free                       map[int][]Block // by size
	live                       map[Block]site
	collected                  []string // leaks that the collector found
}

// sizeClass rounds a size up by at most an eighth, and by less than 2 MiB, so that blocks of nearly
// equal size serve for one another.
func sizeClass(size int) int {
	return roundUp(size, min(max(1<<bits.Len(uint(size))>>4, BlockAlign), hugePage))
}

func roundUp(n, unit int) int { return max(n+unit-1, unit) / unit * unit }

// Alloc returns a block of at least size bytes. Work on [Main] may still be using it from its last
// life, so any other stream must wait for Main first. Within [Manager.Stage], use [Lane.Alloc].
func (m *Manager) Alloc(size int) (Block, error) {
	where := callers()
	block, err := m.alloc(size, where)
	if errors.Is(err, ErrOutOfMemory) {
		// The lanes may have the room, but only until their call ends.
		m.staging.Lock()
		defer m.staging.Unlock()
		return m.alloc(size, where)
	}
	return block, err
}

// Alloc is [Manager.Alloc] for a block that is freed before the lane is given back.
func (l *Lane) Alloc(size int) (Block, error) { return l.manager.alloc(size, callers()) }

func (m *Manager) alloc(size int, where site) (Block, error) {
	p := &m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := m.usable(); err != nil {
		return Block{}, err
	}
	if size > math.MaxInt-hugePage { // rounding it up would overflow
		return Block{}, m.noRoom(size)
	}
	class := sizeClass(size)
	if class > p.limit-p.inUse {
		class = roundUp(size, BlockAlign)
	}
	block, err := m.take(class)
	if err != nil {
		return Block{}, err
	}
	p.live[block] = where
	p.inUse += block.Size
	p.peak = max(p.peak, p.inUse)
	return block, nil
}

func (m *Manager) take(size int) (block Block, err error) {
	p := &m.pool
	if blocks := p.free[size]; len(blocks) > 0 {
		p.free[size] = blocks[:len(blocks)-1]
		p.cached -= size
		return blocks[len(blocks)-1], nil
	}
	if size > p.limit-p.inUse {
		return Block{}, m.noRoom(size)
	}
	alloc := func() error {
		block, err = m.space.Alloc(size)
		return err
	}
	if size <= p.limit-p.inUse-p.cached {
		if err := m.do(alloc); !errors.Is(err, ErrOutOfMemory) {
			return block, err
		}
	}
	if err := m.flush(); err != nil {
		return Block{}, err
	}
	if err := m.do(alloc); err != nil {
		return Block{}, fmt.Errorf("allocating %s: %w", FormatSize(size), err)
	}
	return block, nil
}

func (m *Manager) noRoom(size int) error {
	return fmt.Errorf("%s: %w: %s is needed, and %s of the %s allowed is in use",
		m.name, ErrOutOfMemory, FormatSize(size), FormatSize(m.pool.inUse), FormatSize(m.pool.limit))
}

// Free keeps a block for reuse. Work on [Main] may still be using it; no other stream may.
func (m *Manager) Free(block Block) {
	p := &m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.live[block]; ok { // Close may have been first
		delete(p.live, block)
		p.inUse -= block.Size
		p.cached += block.Size
		p.free[block.Size] = append(p.free[block.Size], block)
	}
}

// flush gives the cached blocks back to the device. The pool's lock is held.
func (m *Manager) flush() error {
	p := &m.pool
	if err := m.Sync(Main); err != nil {
		return err
	}
	for size, blocks := range p.free {
		for i := len(blocks) - 1; i >= 0; i-- {
			err := m.do(func() error {
				// Forgotten first, since freeing twice could free someone else's memory.
				p.free[size], p.cached = blocks[:i], p.cached-size
				return m.space.Free(blocks[i])
			})
			if err != nil {
				return err
			}
		}
		delete(p.free, size)
	}
	return nil
}
