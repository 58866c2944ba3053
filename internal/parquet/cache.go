package parquet

import (
	"cmp"
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/tadpole/tadpole/memory"
)

const (
	maxCacheSize = 32 << 20
	minCached    = 3 // pages that stay however large they are, or each region would decode them again
)

var cacheLimit atomic.Int64 // 0 for none

// LimitCache caps the cache of the whole process, or lifts the cap if size is 0. It returns the
// bytes that the cache may now hold.
func LimitCache(size int) int {
	cacheLimit.Store(int64(size))
	return cacheSize()
}

func cacheSize() int { return min(maxCacheSize, cmp.Or(int(cacheLimit.Load()), maxCacheSize)) }

// cache holds the decoded pages that were last used. All tables share it, so that its size holds
// for any number of open shards.
var cache = pageCache{entries: map[*page]*list.Element{}}

type pageCache struct {
	mu      sync.Mutex
	entries map[*page]*list.Element
	recent  list.List // of *cached, the latest first
	size    int
}

type cached struct {
	table  *Table
	page   *page
	size   int
	decode func() ([]byte, error)
}

// get returns the size bytes of a page. Unless it has them, one of its callers runs fill.
func (c *pageCache) get(t *Table, p *page, size int, fill func([]byte) error) ([]byte, error) {
	c.mu.Lock()
	entry := c.entries[p]
	if entry == nil {
		entry = c.recent.PushFront(&cached{t, p, size, sync.OnceValues(func() ([]byte, error) {
			data, err := memory.AllocHost(size)
			if err != nil {
				return nil, err
			}
			return data, fill(data)
		})})
		c.entries[p] = entry
		for c.size += size; c.size > cacheSize() && c.recent.Len() > minCached; {
			c.remove(c.recent.Back())
		}
	}
	c.recent.MoveToFront(entry)
	c.mu.Unlock()
	return entry.Value.(*cached).decode()
}

func (c *pageCache) remove(entry *list.Element) {
	old := c.recent.Remove(entry).(*cached)
	c.size -= old.size
	delete(c.entries, old.page)
}

func (c *pageCache) forget(t *Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range c.entries {
		if entry.Value.(*cached).table == t {
			c.remove(entry)
		}
	}
}
