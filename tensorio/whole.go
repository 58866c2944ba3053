package tensorio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/tadpole/tadpole"
)

// Load reads all of the array in FILE or FILE:NAME.
func Load(name string, opts Options) (*tadpole.Tensor, error) {
	r, err := Open(name, opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Read(Whole(r.array.Shape))
}

// Save writes x to FILE or FILE:NAME.
func Save(name string, x *tadpole.Tensor, opts Options) error {
	w, err := Create(name, Header{DType: x.DType(), Shape: x.Shape()}, opts)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.Write(x, make([]int, x.Rank())); err != nil {
		return err
	}
	return w.Commit()
}

// An Array is a tensor with the name that it has in a file.
type Array struct {
	Name   string
	Tensor *tadpole.Tensor

	// An array that is larger than memory has these in place of a Tensor. Elements gives its bytes, in
	// row-major order and the machine's byte order.
	DType    tadpole.DType
	Shape    []int
	Elements io.Reader
}

func (a Array) body(place int) (body, error) {
	b := body{Header{Name: cmp.Or(a.Name, defaultName(place)), DType: a.DType, Shape: a.Shape}, a.Elements}
	if a.Elements == nil {
		data, err := elementBytes(a.Tensor)
		b.DType, b.Shape, b.elements = a.Tensor.DType(), a.Tensor.Shape(), bytes.NewReader(data)
		return b, named(b.Name, err)
	}
	size, err := b.size()
	b.elements = &exactReader{R: a.Elements, N: size}
	return b, named(b.Name, err)
}

// An exactReader is an [io.LimitedReader] that fails if it is cut short.
type exactReader io.LimitedReader

func (r *exactReader) Read(p []byte) (int, error) {
	n, err := (*io.LimitedReader)(r).Read(p)
	if errors.Is(err, io.EOF) && r.N > 0 {
		err = fmt.Errorf("an array lacks its last %d bytes: %w", r.N, io.ErrUnexpectedEOF)
	}
	return n, err
}

// SaveAll writes several arrays to one file.
func SaveAll(path string, arrays []Array, opts Options) error {
	out, err := createOutput(path, 0)
	if err != nil {
		return named(path, err)
	}
	defer out.discard()
	if err := WriteAll(out, path, arrays, opts); err != nil {
		return err
	}
	return named(path, out.commit(opts.Durable))
}

// WriteAll is [SaveAll] to a stream. The name gives the format and appears in errors.
func WriteAll(w io.Writer, name string, arrays []Array, opts Options) (err error) {
	defer func() { err = named(name, err) }()
	f, err := formatFor("write", name, "")
	if err != nil {
		return err
	}
	if len(arrays) != 1 && !f.several {
		return fmt.Errorf("a %s file holds one array, not %d: use .npz", f.extension, len(arrays))
	}
	bodies, taken := make([]body, len(arrays)), map[string]bool{}
	for i, a := range arrays {
		if bodies[i], err = a.body(i); err != nil {
			return err
		}
		if taken[bodies[i].Name] {
			return fmt.Errorf("%w: two arrays are named %q", tadpole.ErrValue, bodies[i].Name)
		}
		taken[bodies[i].Name] = true
	}
	return f.write(w, bodies, opts)
}

// defaultName is what NumPy calls an array that was given no name.
func defaultName(i int) string { return fmt.Sprint("arr_", i) }

// rowMajor returns x if it is contiguous, and a contiguous copy if not.
func rowMajor(x *tadpole.Tensor) (*tadpole.Tensor, error) {
	if x.IsContiguous() {
		return x, nil
	}
	eng, err := tadpole.Open(tadpole.WithDevice("cpu"))
	if err != nil {
		return nil, err
	}
	defer eng.Close()
	return eng.Cast(nil, x, 0)
}

func elementBytes(x *tadpole.Tensor) ([]byte, error) {
	x, err := rowMajor(x)
	if err != nil {
		return nil, err
	}
	return x.Bytes()
}
