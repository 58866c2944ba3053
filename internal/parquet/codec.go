package parquet

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// A codec is called with a dst of the size that the page claims, and writes nothing past it.
type codec struct {
	ratio  int // the most that it can shrink anything by
	decode func(dst, src []byte) (int, error)
}

var codecs = map[format.CompressionCodec]codec{
	format.Uncompressed: {1, func(dst, src []byte) (int, error) { return copy(dst, src), nil }},
	format.Snappy: {22, func(dst, src []byte) (int, error) {
		if n, err := snappy.DecodedLen(src); err != nil || n != len(dst) {
			return 0, errors.New("snappy: wrong length")
		}
		out, err := snappy.Decode(dst, src)
		return len(out), err
	}},
	format.Lz4Raw: {255, func(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }},
	format.Gzip: {1032, func(dst, src []byte) (int, error) {
		r, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return 0, err
		}
		return readToEnd(r, dst)
	}},
	format.Zstd: {1 << 15, func(dst, src []byte) (int, error) {
		decoder, err := zstdDecoder()
		if err != nil {
			return 0, err
		}
		out, err := decoder.DecodeAll(src, dst[:0:len(dst)])
		return copy(dst, out), err
	}},
	format.Brotli: {1 << 21, func(dst, src []byte) (int, error) { return readToEnd(brotli.NewReader(bytes.NewReader(src)), dst) }},
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// readToEnd fills dst and then expects the end, which is where a stream checks its sum.
func readToEnd(r io.Reader, dst []byte) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(extra), err
}
