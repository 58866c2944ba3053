package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"sort"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tadpole/tadpole/memory"
)

// A chunk is one column of one row group.
type chunk struct {
	table          *Table
	column         *Column
	codec          format.CompressionCodec
	start, end     int64 // of its pages in the file
	firstRow, rows int
	values         int   // nulls included
	offset         int64 // of its elements in the table

	indexed    sync.Once
	indexErr   error
	pages      []page
	dictionary *page

	spilled  sync.Once
	spillErr error
	wide     bool // it is read through the scratch file
}

// A page is what a page's header says.
type page struct {
	offset        int64 // of its body
	stored, plain int   // the bytes of its body, compressed and not
	crc           uint32
	first, values int // within the chunk, nulls included
	encoding      format.Encoding
	compressed    bool
	v2            bool // the levels come first, are not compressed, and have these lengths:
	repeats, defs int
}

const (
	maxPage       = 1 << 30
	maxPageHeader = 1 << 10 // ample, since the statistics in it are numbers
)

func (c *chunk) size() int64 { return int64(c.values) * int64(c.table.DType.Size()) }

func (c *chunk) locate(from *format.ColumnChunk, fileEnd int64) error {
	meta := &from.MetaData
	c.codec, c.values, c.start = meta.Codec, int(meta.NumValues), meta.DataPageOffset
	if meta.DictionaryPageOffset > 0 {
		c.start = min(c.start, meta.DictionaryPageOffset)
	}
	c.end = c.start + meta.TotalCompressedSize
	switch {
	case from.EncryptedColumnMetadata != nil:
		return errEncrypted
	case from.FilePath != "":
		return fmt.Errorf("its pages are in another file: read %.200q", from.FilePath)
	case codecs[c.codec].decode == nil:
		return fmt.Errorf("the codec %v is not supported: write the file with snappy or zstd", c.codec)
	case meta.Type != c.column.physical:
		return damaged("its schema has %v where a row group has %v", c.column.physical, meta.Type)
	case c.start < 0 || c.end < c.start || c.end > fileEnd:
		return damaged("%d bytes at %d, where its pages end at %d", meta.TotalCompressedSize, c.start, fileEnd)
	}
	return nil
}

// index reads the header of each page, the first time that it is called.
func (c *chunk) index() error {
	c.indexed.Do(func() {
		values, largest := 0, 0
		buffer := make([]byte, maxPageHeader)
		for offset := c.start; values < c.values && offset < c.end; {
			p, kind, err := c.readHeader(buffer[:min(maxPageHeader, c.end-offset)], offset)
			if c.indexErr = err; err != nil {
				return
			}
			offset = p.offset + int64(p.stored)
			if kind == format.DictionaryPage {
				c.dictionary = &p
			} else if p.first = values; p.values > 0 {
				c.pages, values, largest = append(c.pages, p), values+p.values, max(largest, p.values)
			}
		}
		if values != c.values {
			c.indexErr = damaged("the pages from row %d hold %d values, not %d", c.firstRow, values, c.values)
		}
		if c.dictionary != nil {
			largest += c.dictionary.values
		}
		c.wide = c.table.columns > 1 && largest*c.table.DType.Size() > cacheSize()*3/4/c.table.columns
	})
	return c.indexErr
}

func (c *chunk) readHeader(buffer []byte, offset int64) (p page, kind format.PageType, err error) {
	if err := readAt(c.table.data, buffer, offset); err != nil {
		return p, 0, err
	}
	var h format.PageHeader
	n, err := unmarshal(buffer, &h)
	if err != nil {
		return p, 0, damaged("no page header at byte %d", offset)
	}
	p = page{offset: offset + int64(n), stored: int(h.CompressedPageSize), plain: int(h.UncompressedPageSize), crc: uint32(h.CRC), compressed: true}
	switch v1, v2 := h.DataPageHeader.V, h.DataPageHeaderV2.V; h.Type {
	case format.DictionaryPage:
		p.values = int(h.DictionaryPageHeader.V.NumValues)
	case format.DataPage:
		p.values, p.encoding = int(v1.NumValues), v1.Encoding
		if c.column.present > 0 && v1.DefinitionLevelEncoding != format.RLE || c.column.List && v1.RepetitionLevelEncoding != format.RLE {
			return p, 0, errors.New("its levels are in an obsolete encoding: write the file again with a current library")
		}
	case format.DataPageV2:
		p.values, p.encoding, p.compressed = int(v2.NumValues), v2.Encoding, v2.IsCompressed.V || !v2.IsCompressed.Valid
		p.v2, p.repeats, p.defs = true, int(v2.RepetitionLevelsByteLength), int(v2.DefinitionLevelsByteLength)
	}
	if min(p.values, p.repeats, p.defs) < 0 || p.repeats+p.defs > min(p.stored, p.plain) || int64(p.stored) > c.end-p.offset {
		return p, 0, damaged("the page at byte %d claims %d values in %d bytes", offset, p.values, p.stored)
	}
	if p.plain/codecs[c.codec].ratio > p.stored {
		return p, 0, damaged("the page at byte %d claims that %d bytes come from %d", offset, p.plain, p.stored)
	}
	if size := max(p.plain, p.values*c.column.storedSize()); size > maxPage {
		return p, 0, fmt.Errorf("a page of %d bytes is past the limit of %s: write smaller row groups", size, memory.FormatSize(maxPage))
	}
	return p, h.Type, nil
}

// read fills out with the chunk's elements, from a byte offset on.
func (c *chunk) read(out []byte, offset int64) error {
	if err := c.index(); err != nil {
		return err
	}
	if c.wide {
		return c.readSpilled(out, offset)
	}
	width := c.table.DType.Size()
	i := sort.Search(len(c.pages), func(i int) bool { return int64(c.pages[i].first*width) > offset }) - 1
	for skip := int(offset) - c.pages[i].first*width; len(out) > 0; i, skip = i+1, 0 {
		p := &c.pages[i]
		size := p.values * width
		if skip == 0 && size <= len(out) {
			if err := c.decode(out[:size], p); err != nil {
				return err
			}
			out = out[size:]
			continue
		}
		// Whoever reads the neighbouring region wants the rest of this page.
		elements, err := cache.get(c.table, p, size, func(all []byte) error { return c.decode(all, p) })
		if err != nil {
			return err
		}
		out = out[copy(out, elements[skip:]):]
	}
	return nil
}

func (c *chunk) readSpilled(out []byte, offset int64) error {
	file, err := c.table.scratch()
	if err != nil {
		return err
	}
	c.spilled.Do(func() {
		d := decoders.Get().(*decoder)
		defer decoders.Put(d)
		width := c.table.DType.Size()
		for i := 0; i < len(c.pages) && c.spillErr == nil; i++ {
			p := &c.pages[i]
			if c.spillErr = c.decode(resize(&d.values, p.values*width), p); c.spillErr == nil {
				_, c.spillErr = file.WriteAt(d.values, c.offset+int64(p.first*width))
			}
		}
	})
	return cmp.Or(c.spillErr, readAt(file, out, c.offset+offset))
}
