package tensorio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/tadpole/tadpole"
)

// A Writer writes one array, a region at a time. The regions may come in any order, and must cover
// each element once. Where the format or the destination is sequential, those that come early wait
// in a temporary file. A Writer is for one goroutine at a time.
type Writer struct {
	name    string
	header  Header
	durable bool
	missing int64 // bytes not yet written
	closed  bool

	elements io.WriterAt
	stream   *stream // set if the elements must leave in order
	out      *output // set if the Writer made the file
}

// Create starts to write FILE or FILE:NAME. Nothing appears under that name, and an older file stays
// whole, until [Writer.Commit].
func Create(name string, h Header, opts Options) (*Writer, error) {
	return newWriter(nil, name, h, opts)
}

// NewWriter is [Create] for a stream. The name gives the format and appears in errors. The Writer
// does not close w.
func NewWriter(w io.Writer, name string, h Header, opts Options) (*Writer, error) {
	if w == nil {
		return nil, fmt.Errorf("%s: %w: the writer is nil", name, tadpole.ErrValue)
	}
	return newWriter(w, name, h, opts)
}

func newWriter(to io.Writer, name string, h Header, opts Options) (_ *Writer, err error) {
	path, pick := SplitName(name)
	if to == nil {
		path, pick = locate(name)
	}
	defer func() { err = named(path, err) }()
	f, err := formatFor("write", path, pick)
	if err != nil {
		return nil, err
	}
	h.Name, h.Shape, h.ColumnMajor = cmp.Or(pick, h.Name, defaultName(0)), slices.Clone(h.Shape), false
	size, err := h.size()
	if err != nil {
		return nil, err
	}
	var prefix []byte
	if f.prefix != nil {
		if prefix, err = f.prefix(h); err != nil {
			return nil, err
		}
	}
	w := &Writer{name: path, header: h, durable: opts.Durable, missing: size}
	if to == nil {
		if w.out, err = createOutput(path, int64(len(prefix))+size); err != nil {
			return nil, err
		}
		to = w.out
	}
	if prefix == nil {
		w.stream = encodedStream(func(elements io.Reader) error { return f.write(to, []body{{h, elements}}, opts) })
	} else if _, err := to.Write(prefix); err != nil {
		w.Close()
		return nil, err
	} else if w.out == nil {
		w.stream = &stream{to: to}
	}
	if w.elements = w.stream; w.stream == nil {
		w.elements = io.NewOffsetWriter(w.out, int64(len(prefix)))
	}
	return w, nil
}

// Write writes x as the region that starts at the given indices.
func (w *Writer) Write(x *tadpole.Tensor, start []int) (err error) {
	defer func() { err = named(w.name, err) }()
	if w.closed {
		return os.ErrClosed
	}
	if x.DType() != w.header.DType {
		return fmt.Errorf("%w: %v is no part of %v", tadpole.ErrDType, x, w.header)
	}
	region := Region{start, x.Shape()}
	if err := region.check(w.header.Shape); err != nil {
		return err
	}
	data, err := elementBytes(x)
	if err != nil {
		return err
	}
	width := x.DType().Size()
	length, starts := region.runs(w.header.Shape)
	for start := range starts {
		if _, err := w.elements.WriteAt(data[:length*width], int64(start*width)); err != nil {
			w.Close()
			return err
		}
		data = data[length*width:]
	}
	w.missing -= int64(x.Len() * width)
	return nil
}

// Commit finishes the file, gives it its name and closes the Writer.
func (w *Writer) Commit() (err error) {
	defer w.Close()
	switch {
	case w.closed:
		err = os.ErrClosed
	case w.missing != 0:
		err = errors.New("the regions that were written do not cover each element once")
	case w.stream != nil:
		err = w.stream.finish()
	}
	if err == nil && w.out != nil {
		err = w.out.commit(w.durable)
	}
	return named(w.name, err)
}

// Close discards the file, unless it was committed. It is meant to be deferred.
func (w *Writer) Close() error {
	if !w.closed {
		w.closed = true
		if w.stream != nil {
			w.stream.abandon()
		}
		if w.out != nil {
			w.out.discard()
		}
	}
	return nil
}
