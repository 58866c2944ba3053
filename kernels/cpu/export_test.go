package cpu

import "testing"

// ShareAndStreamEverything makes small data take the paths of large data, for the length of a test.
func ShareAndStreamEverything(t *testing.T) {
	share, stream := workerBytes, streamBytes
	workerBytes, streamBytes = 1<<10, 0
	t.Cleanup(func() { workerBytes, streamBytes = share, stream })
}
