package memory

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// Stats counts what a [Manager] has done, in bytes.
type Stats struct {
	Device     string
	Cap        int // the most that InUse and Cached may add up to
	InUse      int // device memory that tensors and running calls hold
	Peak       int // the highest InUse so far
	Cached     int // freed device memory that is kept for reuse
	Pinned     int // pinned host memory for transfers
	Uploaded   int
	Downloaded int
}

// A Manager pools and accounts for the memory of one device, and remembers if the device has
// failed. It is safe for concurrent use.
type Manager struct {
	name  string
	space Space

	life   sync.RWMutex // held for writing only to close
	closed bool
	lost   atomic.Pointer[error]

	uploaded, downloaded, pinned atomic.Int64

	staging sync.Mutex
	lanes   [Lanes]Lane

	pool pool
}

// NewManager manages the space of the named device, and never holds more than limit bytes of it.
func NewManager(name string, space Space, limit int) *Manager {
	m := &Manager{name: name, space: space}
	m.pool.limit, m.pool.free, m.pool.live = limit, map[int][]Block{}, map[Block]site{}
	for i := range m.lanes {
		m.lanes[i] = Lane{Stream: Main + 1 + Stream(i), manager: m}
	}
	return m
}

// Name returns the device's name.
func (m *Manager) Name() string { return m.name }

// Stats returns the counters as they are now.
func (m *Manager) Stats() Stats {
	p := &m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	return Stats{
		Device: m.name, Cap: p.limit, InUse: p.inUse, Peak: p.peak, Cached: p.cached, Pinned: int(m.pinned.Load()),
		Uploaded: int(m.uploaded.Load()), Downloaded: int(m.downloaded.Load()),
	}
}

// Err returns the failure that lost the device, or nil.
func (m *Manager) Err() error {
	if err := m.lost.Load(); err != nil {
		return *err
	}
	return nil
}

// Do makes a call to the device, unless it is closed or lost. If the device is full, Do frees the
// cached blocks and tries once more. Any other failure loses the device: queued work may not have
// run, so nothing on it can be trusted again.
func (m *Manager) Do(call func() error) error {
	err := m.do(call)
	if errors.Is(err, ErrOutOfMemory) {
		m.pool.mu.Lock()
		err = m.flush()
		m.pool.mu.Unlock()
		if err == nil {
			err = m.do(call)
		}
	}
	return err
}

func (m *Manager) do(call func() error) error {
	m.life.RLock()
	defer m.life.RUnlock()
	if m.closed {
		return ErrClosed
	}
	if err := m.Err(); err != nil {
		return err
	}
	err := call()
	if err == nil {
		return nil
	}
	if errors.Is(err, ErrOutOfMemory) {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	lost := fmt.Errorf("%s: %w: %w", m.name, ErrLost, err)
	m.lost.CompareAndSwap(nil, &lost)
	return m.Err()
}

// usable fails if the device is closed or lost.
func (m *Manager) usable() error { return m.do(func() error { return nil }) }

// Sync waits for the work queued on a stream.
func (m *Manager) Sync(s Stream) error { return m.do(func() error { return m.space.Sync(s) }) }

// Close waits for the device and frees everything on it. Resident buffers fail from then on.
func (m *Manager) Close() error {
	m.staging.Lock()
	defer m.staging.Unlock()
	p := &m.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	m.life.Lock()
	defer m.life.Unlock()
	if m.closed {
		return nil
	}
	m.closed = true

	var errs []error
	for s := range Stream(Streams) {
		errs = append(errs, m.space.Sync(s))
	}
	for block := range p.live {
		errs = append(errs, m.space.Free(block))
	}
	for _, blocks := range p.free {
		for _, block := range blocks {
			errs = append(errs, m.space.Free(block))
		}
	}
	for i := range m.lanes {
		if pinned := m.lanes[i].pinned; pinned != nil {
			errs = append(errs, m.space.FreePinned(pinned))
		}
	}
	clear(p.live)
	clear(p.free)
	p.inUse, p.cached = 0, 0
	m.pinned.Store(0)
	for _, err := range errs {
		if err != nil && m.Err() == nil { // the loss of a device has been reported already
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
}
