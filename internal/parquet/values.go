package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/shape"
)

var errValues = errors.New("bad values")

// expand decodes the n values of a page that are not null, each to its column's storedSize.
func (d *decoder) expand(c *chunk, p *page, data []byte, n int) (values []byte, err error) {
	size, physical, ok := c.column.storedSize(), c.column.physical, false
	switch {
	case n == 0:
		return nil, nil
	case physical == format.Boolean && p.encoding == format.Plain:
		if ok = len(data) >= (n+7)/8; ok {
			values = resize(&d.values, n)
			for i := range values {
				values[i] = data[i/8] >> (i % 8) & 1
			}
		}
	case physical == format.Boolean && p.encoding == format.RLE:
		data, _ = cutSized(data)
		values = resize(&d.values, n)
		ok = lookUp[uint8](d, values, []byte{0, 1}, hybrid{data, 1, n})
	case p.encoding == format.Plain:
		values, ok = data, len(data) >= n*size
	case p.encoding == format.RLEDictionary || p.encoding == format.PlainDictionary: //nolint:staticcheck // older files have it
		dictionary, err := c.loadDictionary()
		if err != nil {
			return nil, err
		}
		if len(data) > 0 && data[0] <= 32 {
			values = resize(&d.values, n*size)
			ok = lookUps[size](d, values, dictionary, hybrid{data[1:], int(data[0]), n})
		}
	case p.encoding == format.ByteStreamSplit:
		if len(data) == n*size {
			values, err = joinStreams(resize(&d.values, n*size), data, size)
			ok = err == nil
		}
	case p.encoding == format.DeltaBinaryPacked && physical == format.Int32:
		values = resize(&d.values, n*size)
		ok = addDeltas(unsafecast.Slice[int32](values), data, 32)
	case p.encoding == format.DeltaBinaryPacked && physical == format.Int64:
		values = resize(&d.values, n*size)
		ok = addDeltas(unsafecast.Slice[int64](values), data, 64)
	default:
		return nil, fmt.Errorf("the encoding %v is not supported for %v: write the file with the default encodings", p.encoding, c.column.DType)
	}
	if !ok {
		return nil, p.damaged(errValues)
	}
	return values[:n*size], nil
}

func joinStreams(out, data []byte, size int) ([]byte, error) {
	var streams bytestreamsplit.Encoding
	switch size { // the loops for floats are vectorized, and only move bytes
	case 4:
		values, err := streams.DecodeFloat(unsafecast.Slice[float32](out), data)
		return unsafecast.Slice[byte](values), err
	case 8:
		values, err := streams.DecodeDouble(unsafecast.Slice[float64](out), data)
		return unsafecast.Slice[byte](values), err
	}
	return streams.DecodeFixedLenByteArray(out, data, size)
}

func (c *chunk) loadDictionary() ([]byte, error) {
	p := c.dictionary
	if p == nil || p.values*c.column.storedSize() > p.plain {
		return nil, damaged("the rows from %d have no whole dictionary", c.firstRow)
	}
	return cache.get(c.table, p, p.values*c.column.storedSize(), func(out []byte) error {
		d := decoders.Get().(*decoder)
		defer decoders.Put(d)
		_, data, err := d.body(c, p)
		if err == nil && copy(out, data) < len(out) {
			return p.damaged(errValues)
		}
		return err
	})
}

var lookUps = [...]func(d *decoder, out, dictionary []byte, indices hybrid) bool{
	1: lookUp[uint8], 2: lookUp[uint16], 4: lookUp[uint32], 8: lookUp[uint64],
}

// lookUp fills out with the dictionary's entries at indices, and reports whether they are all there.
func lookUp[T any](d *decoder, outBytes, dictionaryBytes []byte, indices hybrid) bool {
	out, dictionary := unsafecast.Slice[T](outBytes), unsafecast.Slice[T](dictionaryBytes)
	for len(out) > 0 {
		n, index, packed := indices.next()
		if n == 0 || index >= len(dictionary) {
			return false
		}
		run := out[:n]
		if out = out[n:]; packed == nil {
			for i := range run {
				run[i] = dictionary[index]
			}
			continue
		}
		unpacked := unsafecast.Slice[int32](resize(&d.indices, 4*n))
		bitpack.Unpack(unpacked, packed, uint(indices.width))
		for i, index := range unpacked {
			if uint(index) >= uint(len(dictionary)) {
				return false
			}
			run[i] = dictionary[index]
		}
	}
	return true
}

// addDeltas decodes DELTA_BINARY_PACKED integers of the given bits, and reports whether they fill out.
func addDeltas[T int32 | int64](out []T, data []byte, bits byte) bool {
	ok := true
	unsigned := func() uint64 {
		v, used := binary.Uvarint(data)
		data, ok = data[max(used, 0):], ok && used > 0
		return v
	}
	signed := func() T { v := unsigned(); return T(v>>1) ^ -T(v&1) }
	block, parts, total := unsigned(), unsigned(), unsigned()
	if total != uint64(len(out)) || block > maxPage || parts == 0 || block/parts == 0 || block/parts%8 != 0 {
		return false
	}
	last := signed()
	for out[0], out = last, out[1:]; len(out) > 0; {
		least := signed()
		if !ok || uint64(len(data)) < parts {
			return false
		}
		widths := data[:parts]
		for data = data[parts:]; len(widths) > 0 && len(out) > 0; widths = widths[1:] {
			part, width := out[:min(int(block/parts), len(out))], int(widths[0])
			size := (len(part)*width + 7) / 8
			if widths[0] > bits || size > len(data) {
				return false
			}
			if clear(part); width > 0 {
				bitpack.Unpack(part, data[:size], uint(width))
			}
			for i, delta := range part {
				last += least + delta
				part[i] = last
			}
			out, data = out[len(part):], data[size:]
		}
	}
	return ok
}

// convert writes a column's stored values as its own dtype, or as float64.
func convert(out []byte, to shape.DType, values []byte, from *Column) {
	switch {
	case to == from.DType && to.Size() == from.storedSize():
		copy(out, values)
	case to.Size() == 1:
		cast[int32, int8](out, values)
	case to.Size() == 2:
		cast[int32, int16](out, values)
	case from.DType == shape.Float16:
		floats := unsafecast.Slice[float64](out)
		for i, half := range unsafecast.Slice[uint16](values) {
			floats[i] = float64(number.Float16To32(half))
		}
	case from.DType == shape.Float32:
		cast[float32, float64](out, values)
	case from.DType == shape.Bool:
		cast[uint8, float64](out, values)
	case from.DType == shape.Uint32:
		cast[uint32, float64](out, values)
	case from.DType == shape.Uint64:
		cast[uint64, float64](out, values)
	case from.DType == shape.Int64:
		cast[int64, float64](out, values)
	default:
		cast[int32, float64](out, values)
	}
}

type numeric interface {
	int8 | int16 | int32 | int64 | uint8 | uint32 | uint64 | float32 | float64
}

func cast[From, To numeric](out, values []byte) {
	to := unsafecast.Slice[To](out)
	for i, v := range unsafecast.Slice[From](values) {
		to[i] = To(v)
	}
}
