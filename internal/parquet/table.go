package parquet

import (
	"fmt"
	"io"
	"sort"

	"github.com/tadpole/tadpole/shape"
)

// A Table is some columns of a file, one after another, as elements of one dtype. It is safe for
// concurrent use.
type Table struct {
	DType shape.DType
	Rows  int
	Width int // the elements in one row of one column

	data    io.ReaderAt
	columns int
	chunks  []*chunk // in the order of their elements
	scratch func() (Scratch, error)
}

// A Scratch is a temporary file.
type Scratch interface {
	io.ReaderAt
	io.WriterAt
}

// Table selects readable columns: one list, or any others. Their dtype is float64 if they differ, or
// if the footer counts nulls among integers. A table so wide that a page of each column does not fit
// in the cache is decoded into the file that scratch returns, which must be the same each time.
func (f *File) Table(columns []Column, scratch func() (Scratch, error)) (*Table, error) {
	t := &Table{DType: columns[0].DType, Width: 1, data: f.data, columns: len(columns), scratch: scratch}
	for _, column := range columns {
		if t.Rows = 0; column.DType != t.DType {
			t.DType = shape.Float64
		}
		for _, group := range f.groups {
			c := &chunk{table: t, column: &column, firstRow: t.Rows, rows: int(group.NumRows)}
			if err := c.locate(&group.Columns[column.leaf], f.end); err != nil {
				return nil, c.explain(err)
			}
			if group.Columns[column.leaf].MetaData.Statistics.NullCount > 0 && !column.DType.IsFloat() {
				t.DType = shape.Float64
			}
			t.chunks, t.Rows = append(t.chunks, c), t.Rows+c.rows
		}
	}
	if columns[0].List {
		if t.Width = 0; t.Rows > 0 {
			if err := t.chunks[0].measureFirstList(); err != nil {
				return nil, t.chunks[0].explain(err)
			}
		}
	}
	if _, err := shape.Count([]int{t.columns, t.Rows, t.Width}); err != nil {
		return nil, err
	}
	var offset int64
	for _, c := range t.chunks {
		if c.values != c.rows*t.Width {
			return nil, c.explain(c.findRaggedRow())
		}
		c.offset, offset = offset, offset+c.size()
	}
	return t, nil
}

// ReadAt decodes the pages that hold the bytes from offset on.
func (t *Table) ReadAt(p []byte, offset int64) (n int, err error) {
	first := sort.Search(len(t.chunks), func(i int) bool { return t.chunks[i].offset+t.chunks[i].size() > offset })
	for _, c := range t.chunks[first:] {
		if n == len(p) {
			break
		}
		within := offset + int64(n) - c.offset
		part := p[n:][:min(int64(len(p)-n), c.size()-within)]
		if err := c.read(part, within); err != nil {
			return n, c.explain(err)
		}
		n += len(part)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Forget drops the table's pages from the cache.
func (t *Table) Forget() { cache.forget(t) }

func (c *chunk) explain(err error) error { return fmt.Errorf("column %.60q: %w", c.column.Name, err) }
