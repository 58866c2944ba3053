package memory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Available estimates the bytes of host memory that this process can still take: the least of what
// the machine, its control groups and its resource limits leave.
func Available() int {
	root := os.DirFS("/")
	room := systemRoom(root)
	status := readText(root, "proc/self/status")
	for resource, key := range map[int]string{unix.RLIMIT_AS: "VmSize:", unix.RLIMIT_DATA: "VmData:"} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur < math.MaxInt {
			const arenaSlack = 128 << 20 // the Go heap grows by whole arenas
			used, _ := field(status, key)
			room = min(room, int(limit.Cur)-used<<10-arenaSlack)
		}
	}
	return max(room, 0)
}

// A hierarchy names the files of one version of the memory control group.
type hierarchy struct{ marker, mount, limit, usage, filePrefix string }

var hierarchies = []hierarchy{
	{"0::", "sys/fs/cgroup", "memory.max", "memory.current", ""},
	{":memory:", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
}

func systemRoom(root fs.FS) int {
	room := math.MaxInt
	meminfo := readText(root, "proc/meminfo")
	if free, ok := field(meminfo, "MemAvailable:"); ok {
		swap, _ := field(meminfo, "SwapFree:")
		room = (free + swap) << 10
	}
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		for _, h := range hierarchies {
			if _, group, ok := strings.Cut(strings.TrimSpace(line), h.marker); ok {
				room = min(room, h.room(root, group))
			}
		}
	}
	return room
}

// room returns what a group and its ancestors leave. Their page cache counts as free.
func (h hierarchy) room(root fs.FS, group string) int {
	room := math.MaxInt
	for group = path.Join("/", group); ; group = path.Dir(group) {
		dir := path.Join(h.mount, group)
		if limit, ok := field(readText(root, path.Join(dir, h.limit)), ""); ok {
			used, _ := field(readText(root, path.Join(dir, h.usage)), "")
			stat := readText(root, path.Join(dir, "memory.stat"))
			active, _ := field(stat, h.filePrefix+"active_file ")
			inactive, _ := field(stat, h.filePrefix+"inactive_file ")
			room = min(room, limit-max(used-active-inactive, 0))
		}
		if group == "/" {
			return room
		}
	}
}

// readText returns a file's text. A file that is missing sets no limit, and reads as empty.
func readText(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name)
	return string(data)
}

// field returns the number that follows key at the start of a line.
func field(text, key string) (int, bool) {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, key); ok {
			digits, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			n, err := strconv.Atoi(digits)
			return n, err == nil
		}
	}
	return 0, false
}

// adviseHugePages is only a hint: without it the memory is slower, and still right.
func adviseHugePages(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) }
