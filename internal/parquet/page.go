package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tadpole/tadpole/shape"
)

// A decoder holds the buffers that one page passes through.
type decoder struct {
	stored, plain, indices, values, converted []byte
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// resize gives a buffer n bytes, and the room after them that bitpack reads.
func resize(buffer *[]byte, n int) []byte {
	if cap(*buffer) < n+bitpack.PaddingInt64 {
		*buffer = make([]byte, n+n/16+bitpack.PaddingInt64)
	}
	*buffer = (*buffer)[:n]
	return *buffer
}

func (p *page) damaged(cause error) error { return damaged("the page at byte %d: %v", p.offset, cause) }

// body reads a page. It returns the levels that are kept apart, and the rest decompressed.
func (d *decoder) body(c *chunk, p *page) (apart, rest []byte, err error) {
	stored := resize(&d.stored, p.stored)
	if err := readAt(c.table.data, stored, p.offset); err != nil {
		return nil, nil, err
	}
	if p.crc != 0 && crc32.ChecksumIEEE(stored) != p.crc {
		return nil, nil, p.damaged(errors.New("wrong checksum"))
	}
	apart, rest = stored[:p.repeats+p.defs], stored[p.repeats+p.defs:]
	if !p.compressed || c.codec == format.Uncompressed || len(rest) == 0 {
		return apart, rest, nil
	}
	codec, size := codecs[c.codec], p.plain-len(apart)
	if n, err := codec.decode(resize(&d.plain, size), rest); err != nil || n != size {
		return nil, nil, p.damaged(fmt.Errorf("not %d bytes under %v", size, c.codec))
	}
	return apart, d.plain, nil
}

// load reads a data page, and returns its levels and its encoded values.
func (d *decoder) load(c *chunk, p *page) (repeats, defs levels, data []byte, err error) {
	apart, data, err := d.body(c, p)
	if err != nil {
		return repeats, defs, nil, err
	}
	repeatData, defData := apart[:p.repeats], apart[p.repeats:]
	if !p.v2 && c.column.List {
		repeatData, data = cutSized(data)
	}
	if !p.v2 && c.column.present > 0 {
		defData, data = cutSized(data)
	}
	return newLevels(repeatData, 1, p.values), newLevels(defData, c.column.present, p.values), data, nil
}

// cutSized splits off the bytes that a 32-bit length announces. Both parts are empty if it lies.
func cutSized(data []byte) (first, rest []byte) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:]
}

// decode writes the elements of a data page to out.
func (c *chunk) decode(out []byte, p *page) error {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	repeats, defs, data, err := d.load(c, p)
	if err != nil {
		return err
	}
	t, column := c.table, c.column
	if column.List && !evenRows(repeats, p.first, t.Width) {
		return c.findRaggedRow()
	}
	seen, present := 0, 0
	for defs := defs; seen < p.values; {
		level, n := defs.next()
		switch {
		case n == 0 || level > column.present:
			return p.damaged(errLevels)
		case level == column.present:
			present += n
		case level < column.inList:
			return c.findRaggedRow()
		case !t.DType.IsFloat():
			return fmt.Errorf("row %d has a null, which %v cannot hold: fill the nulls, or write the column as floats",
				c.firstRow+(p.first+seen)/t.Width, t.DType)
		}
		seen += n
	}
	values, err := d.expand(c, p, data, present)
	if err != nil {
		return err
	}
	if present == p.values {
		convert(out, t.DType, values, column)
		return nil
	}
	width := t.DType.Size()
	dense := resize(&d.converted, present*width)
	convert(dense, t.DType, values, column)
	for len(out) > 0 {
		level, n := defs.next()
		if level == column.present {
			dense = dense[copy(out[:n*width], dense):]
		} else {
			repeat(out[:n*width], nans[t.DType])
		}
		out = out[n*width:]
	}
	return nil
}

var nans = map[shape.DType][]byte{
	shape.Float16: binary.LittleEndian.AppendUint16(nil, 0x7e00),
	shape.Float32: binary.LittleEndian.AppendUint32(nil, 0x7fc00000),
	shape.Float64: binary.LittleEndian.AppendUint64(nil, 0x7ff8<<48),
}

// repeat fills out with copies of value.
func repeat(out, value []byte) {
	for n := copy(out, value); n < len(out); n *= 2 {
		copy(out[n:], out[:n])
	}
}
