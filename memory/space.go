package memory

// A Block is one allocation on a device. Only that device knows what Handle means.
type Block struct {
	Handle uint64
	Size   int
}

// A Stream is a queue on a device. Work on one stream runs in order; different streams may overlap.
type Stream int

const (
	// Main is the stream for work on resident data.
	Main Stream = 0
	// Streams is the number of streams that a [Space] must have: Main, and one for each [Lane].
	Streams = 1 + Lanes
)

// A Space is the memory of a device, as its driver offers it. A [Manager] adds pooling, the cap and
// the accounting. Its methods are called from many goroutines.
//
// An error that wraps [ErrOutOfMemory] says that nothing happened. Any other error, here or from an
// operation, loses the device.
type Space interface {
	// Alloc returns size bytes, aligned to 256. The size is a positive multiple of 256.
	Alloc(size int) (Block, error)
	// Free returns a block that no stream still uses.
	Free(b Block) error
	// AllocPinned returns host memory that the device can copy from and to on its own.
	AllocPinned(size int) ([]byte, error)
	// FreePinned returns the whole of a slice from AllocPinned.
	FreePinned(p []byte) error
	// Upload queues a copy from pinned memory to a byte offset in a block.
	Upload(s Stream, dst Block, offset int, src []byte) error
	// Download queues a copy from a byte offset in a block to pinned memory.
	Download(s Stream, dst []byte, src Block, offset int) error
	// Sync waits for all the work queued on a stream.
	Sync(s Stream) error
}
