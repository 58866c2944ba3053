// Package parquet reads the numeric columns of a Parquet file as one dense array, at any offset.
//
// parquet-go supplies the file's structures and the bit-level decoders. The pages are walked here,
// because its own readers expand the levels of every value, go through a column in order, and
// allocate whatever size a file claims.
//
// It assumes a little-endian machine, and imports shape, memory and internal/number.
package parquet

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tadpole/tadpole/memory"
	"github.com/tadpole/tadpole/shape"
)

const (
	magic     = "PAR1"
	maxFooter = 256 << 20
)

// A File is the footer of a Parquet file.
type File struct {
	Columns []Column

	data   io.ReaderAt
	end    int64 // of the pages
	groups []format.RowGroup
}

// Open reads the footer.
func Open(data io.ReaderAt, size int64) (*File, error) {
	var head [4]byte
	var tail [8]byte
	if size < int64(len(head)+len(tail)) {
		return nil, fmt.Errorf("the file is cut off: %d bytes are too few for Parquet; copy it again", size)
	}
	if err := errors.Join(readAt(data, head[:], 0), readAt(data, tail[:], size-int64(len(tail)))); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	f := &File{data: data, end: size - int64(len(tail)) - length}
	switch {
	case string(tail[4:]) == "PARE":
		return nil, errEncrypted
	case string(head[:]) != magic:
		return nil, errors.New("not a Parquet file: it does not start with " + magic)
	case string(tail[4:]) != magic:
		return nil, fmt.Errorf("the file is cut off: it ends after %d bytes with no footer; copy it again", size)
	case f.end < int64(len(head)):
		return nil, damaged("a footer of %d bytes in a file of %d", length, size)
	case length > maxFooter:
		return nil, fmt.Errorf("the footer is %d bytes, past the limit of %s: write larger row groups", length, memory.FormatSize(maxFooter))
	}
	footer := make([]byte, length)
	if err := readAt(data, footer, f.end); err != nil {
		return nil, err
	}
	var meta format.FileMetaData
	_, err := unmarshal(footer, &meta)
	if err != nil {
		return nil, damaged("its footer does not parse")
	}
	if f.Columns, err = columnsOf(meta.Schema); err != nil {
		return nil, err
	}
	rows := meta.NumRows
	for _, group := range meta.RowGroups {
		if len(group.Columns) != len(f.Columns) || group.NumRows < 0 || group.NumRows > rows {
			return nil, damaged("a row group of %d rows and %d columns in a table of %d and %d",
				group.NumRows, len(group.Columns), meta.NumRows, len(f.Columns))
		}
		if rows -= group.NumRows; group.NumRows > 0 {
			f.groups = append(f.groups, group)
		}
	}
	if rows != 0 {
		return nil, damaged("its row groups hold %d of %d rows", meta.NumRows-rows, meta.NumRows)
	}
	index := pandasIndex(meta.KeyValueMetadata)
	for i := range f.Columns {
		f.Columns[i].Index = slices.Contains(index, any(f.Columns[i].Name))
		if c := &f.Columns[i]; meta.NumRows == 0 && c.Holds == onlyNulls { // pandas had no value to take a type from
			c.DType, c.List = shape.Float64, true
		}
	}
	return f, nil
}

// pandasIndex returns what pandas says its index is: names of columns, or objects for ranges.
func pandasIndex(pairs []format.KeyValue) []any {
	var pandas struct {
		Index []any `json:"index_columns"`
	}
	for _, pair := range pairs {
		if pair.Key == "pandas" {
			_ = json.Unmarshal([]byte(pair.Value), &pandas) // the table is whole without it
		}
	}
	return pandas.Index
}

var errEncrypted = errors.New("the file is encrypted: write it without encryption")

func damaged(format string, args ...any) error {
	return fmt.Errorf("the file is damaged (%s): copy or write it again", fmt.Sprintf(format, args...))
}

// readAt fills p from a range that the file was seen to have.
func readAt(data io.ReaderAt, p []byte, offset int64) error {
	n, err := data.ReadAt(p, offset)
	if n == len(p) {
		return nil
	} else if errors.Is(err, io.EOF) {
		return fmt.Errorf("the file shrank while it was being read: %w", io.ErrUnexpectedEOF)
	}
	return err
}
