package memory

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestSystemRoom(t *testing.T) {
	const meminfo = "MemTotal:  900 kB\nMemAvailable:  100 kB\nSwapFree:  28 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  int
	}{
		"nothing known": {nil, math.MaxInt},
		"the machine":   {map[string]string{"proc/meminfo": meminfo}, 128 << 10},
		"a parent's limit, less all but its page cache": {map[string]string{
			"proc/meminfo":                     meminfo,
			"proc/self/cgroup":                 "0::/pod/job\n",
			"sys/fs/cgroup/pod/job/memory.max": "max\n",
			"sys/fs/cgroup/pod/memory.max":     "5000\n",
			"sys/fs/cgroup/pod/memory.current": "4000\n",
			"sys/fs/cgroup/pod/memory.stat":    "anon 1000\ninactive_file 2000\nactive_file 1000\n",
		}, 4000},
		"version 1, mounted at the container's group": {map[string]string{
			"proc/self/cgroup":                           "5:cpu:/docker/1\n4:memory:/docker/1\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "3000\n",
			"sys/fs/cgroup/memory/memory.stat":           "inactive_file 1\ntotal_inactive_file 500\n",
		}, 2500},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := systemRoom(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
