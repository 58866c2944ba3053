package parquet

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// maxDepth bounds the nesting of a footer's structures, and of a schema.
const maxDepth = 64

// unmarshal decodes the structure at the start of data, and returns its length.
func unmarshal(data []byte, v any) (int, error) {
	r := &waryReader{thriftReader: new(thrift.CompactProtocol).NewReaderFromBytes(data), size: len(data), open: []int32{1}}
	err := thrift.NewDecoder(r).Decode(v)
	return r.BytesRead(), err
}

type thriftReader = thrift.Reader

// A waryReader refuses the lengths and the nesting that would have the decoder run out of memory.
type waryReader struct {
	thriftReader
	size int
	open []int32 // at each depth, the structures that have yet to end
}

var errThrift = errors.New("not a structure of Parquet's")

func (r *waryReader) enter(structures int32) error {
	if r.open = append(r.open, structures); len(r.open) > maxDepth {
		return errThrift
	}
	return nil
}

func (r *waryReader) ReadField() (thrift.Field, error) {
	field, err := r.thriftReader.ReadField()
	switch last := len(r.open) - 1; {
	case err != nil:
	case last < 0, field.Type == thrift.MAP, field.Type == thrift.SET:
		err = errThrift
	case field.Type == thrift.STRUCT:
		err = r.enter(1)
	case field.Type == thrift.STOP:
		if r.open[last]--; r.open[last] == 0 {
			r.open = r.open[:last]
		}
	}
	return field, err
}

func (r *waryReader) ReadList() (thrift.List, error) {
	list, err := r.thriftReader.ReadList()
	switch {
	case err != nil, list.Size == 0:
	case int(list.Size) > r.size-r.BytesRead(), list.Type == thrift.LIST, list.Type == thrift.MAP, list.Type == thrift.SET:
		err = errThrift
	case list.Type == thrift.STRUCT:
		err = r.enter(list.Size)
	}
	return list, err
}

// Discard is how the decoder skips a string.
func (r *waryReader) Discard(n int) (int, error) {
	for range n {
		if _, err := r.ReadInt8(); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
	}
	return n, nil
}
