package parquet

import "testing"

func TestLimitCache(t *testing.T) {
	const limit, size = 1 << 20, 64 << 10
	table := new(Table)
	defer table.Forget()
	defer LimitCache(0)
	LimitCache(limit)
	for range 100 {
		if _, err := cache.get(table, new(page), size, func([]byte) error { return nil }); err != nil {
			t.Fatal(err)
		}
	}
	if cache.size != limit {
		t.Errorf("the cache holds %d bytes", cache.size)
	}
}
