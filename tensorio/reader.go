package tensorio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/memory"
)

// A Reader reads regions of one array. It is safe for concurrent use.
type Reader struct {
	name  string
	array stored
	file  *os.File // if the Reader opened it
}

// Open opens the array in a file, named as FILE or FILE:NAME.
func Open(name string, opts Options) (*Reader, error) {
	path, pick := locate(name)
	info, err := os.Stat(path) // before opening, which would wait on a pipe
	if err != nil {
		return nil, named(path, err)
	}
	if !info.Mode().IsRegular() {
		return nil, named(path, errNotRegular)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, named(path, err)
	}
	r, err := newReader(name, path, input{file, info.Size(), pick, opts})
	if err != nil {
		file.Close()
		return nil, err
	}
	r.file = file
	return r, nil
}

var errNotRegular = errors.New("not a regular file")

// NewReader is [Open] for a file that is not on a local disk. The name gives the format, picks the
// array and appears in errors. The Reader may call data from many goroutines, and does not close it.
func NewReader(data io.ReaderAt, size int64, name string, opts Options) (*Reader, error) {
	path, pick := SplitName(name)
	return newReader(name, path, input{data, size, pick, opts})
}

func newReader(name, path string, in input) (*Reader, error) {
	f, err := formatFor("read", path, in.pick)
	if err != nil {
		return nil, named(path, err)
	}
	array, err := f.open(in)
	if err != nil {
		return nil, named(path, err)
	}
	r := &Reader{name: name, array: array}
	if _, err := array.size(); err != nil {
		r.Close()
		return nil, named(path, err)
	}
	return r, nil
}

// Name returns the name that the Reader was opened with.
func (r *Reader) Name() string { return r.name }

// Header describes the array.
func (r *Reader) Header() Header {
	h := r.array.Header
	h.Shape, h.Columns = slices.Clone(h.Shape), slices.Clone(h.Columns)
	return h
}

// Close closes the file.
func (r *Reader) Close() (err error) {
	if r.array.closer != nil {
		err = r.array.closer.Close()
	}
	if r.file != nil {
		err = cmp.Or(err, r.file.Close())
	}
	return named(r.name, err)
}

// Read returns a row-major copy of a region.
func (r *Reader) Read(region Region) (x *tadpole.Tensor, err error) {
	defer func() { err = named(r.name, err) }()
	if err := region.check(r.array.Shape); err != nil {
		return nil, err
	}
	data, err := memory.AllocHost(region.Len() * r.array.DType.Size())
	if err != nil {
		return nil, err
	}
	if err := r.fill(data, region); err != nil {
		return nil, err
	}
	if x, err = r.wrap(data, region); err != nil {
		return nil, err
	}
	return rowMajor(x)
}

// mapFrom is the size from which mapping a run of bytes is cheaper than copying it.
const mapFrom = 256 << 10

// View lends a region to use, mapped from the file where that is possible. The tensor may have any
// strides. It must not be written to, sent straight to a GPU, or kept after use returns.
func (r *Reader) View(region Region, use func(*tadpole.Tensor) error) error {
	if err := region.check(r.array.Shape); err != nil {
		return named(r.name, err)
	}
	width := r.array.DType.Size()
	size := region.Len() * width
	file, isFile := r.array.data.(*os.File)
	if run, offsets := r.runs(region); isFile && run == size && size >= mapFrom && !r.array.swapped && r.array.offset%int64(width) == 0 {
		for offset := range offsets {
			if data, unmap := mapFile(file, offset, size); data != nil {
				defer unmap()
				return r.lendMapped(file, offset, data, region, use)
			}
		}
	}
	buffer, err := memory.Scratch(size)
	if err != nil {
		return named(r.name, err)
	}
	defer memory.Recycle(buffer)
	data, err := buffer.Read()
	if err = cmp.Or(err, r.fill(data, region)); err != nil {
		return named(r.name, err)
	}
	return r.lend(data, region, use)
}

func (r *Reader) lend(data []byte, region Region, use func(*tadpole.Tensor) error) error {
	x, err := r.wrap(data, region)
	if err != nil {
		return named(r.name, err)
	}
	defer x.Release()
	return use(x)
}

var errShrank = fmt.Errorf("the file shrank while it was being read: %w", io.ErrUnexpectedEOF)

// lendMapped turns a fault on the mapped bytes into an error. The rest of a file's last page reads
// as zeros and does not fault, so the size is checked too.
func (r *Reader) lendMapped(file *os.File, offset int64, data []byte, region Region, use func(*tadpole.Tensor) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			fault, ok := p.(interface{ Addr() uintptr })
			if !ok || fault.Addr()-uintptr(unsafe.Pointer(&data[0])) >= uintptr(len(data)) {
				panic(p)
			}
			err = named(r.name, errors.New("the file changed, or its disk failed, while it was being read"))
		}
		if info, statErr := file.Stat(); statErr == nil && info.Size() < offset+int64(len(data)) {
			err = named(r.name, errShrank)
		}
	}()
	touch(data)
	return r.lend(data, region, use)
}

// touch faults the pages in beforehand, because a loop's prefetches stop at one that is not mapped.
//
//go:noinline
func touch(data []byte) (sum byte) {
	const faultAround = 64 << 10
	for i := 0; i < len(data); i += faultAround {
		sum += data[i]
	}
	return sum
}

// runs returns the bytes in each gapless run of a region, and yields their offsets in the file.
func (r *Reader) runs(region Region) (int, func(yield func(int64) bool)) {
	dims, width := r.array.Shape, r.array.DType.Size()
	if r.array.ColumnMajor {
		dims, region = reversed(dims), Region{reversed(region.Start), reversed(region.Shape)}
	}
	length, starts := region.runs(dims)
	return length * width, func(yield func(int64) bool) {
		starts(func(start int) bool { return yield(r.array.offset + int64(start*width)) })
	}
}

// fill copies a region's elements to data, in the order that the file has them.
func (r *Reader) fill(data []byte, region Region) error {
	run, offsets := r.runs(region)
	rest := data
	for offset := range offsets {
		if n, err := r.array.data.ReadAt(rest[:run], offset); n < run && errors.Is(err, io.EOF) {
			return errShrank
		} else if n < run {
			return err
		}
		rest = rest[run:]
	}
	if r.array.swapped {
		for element := range slices.Chunk(data, r.array.DType.Size()) {
			slices.Reverse(element)
		}
	}
	return nil
}

func (r *Reader) wrap(data []byte, region Region) (*tadpole.Tensor, error) {
	if !r.array.ColumnMajor {
		return tadpole.FromBytes(r.array.DType, data, region.Shape...)
	}
	x, err := tadpole.FromBytes(r.array.DType, data, reversed(region.Shape)...)
	if err != nil {
		return nil, err
	}
	return x.Transpose()
}
