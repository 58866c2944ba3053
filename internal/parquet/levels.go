package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// A hybrid reads Parquet's mix of repeated and bit-packed runs.
type hybrid struct {
	data  []byte
	width int // in bits
	left  int // values
}

// next returns a run of n values: those in packed, or n times value if packed is nil. n is 0 at the
// end, where any values that are left are missing.
func (h *hybrid) next() (n, value int, packed []byte) {
	header, used := binary.Uvarint(h.data)
	if used <= 0 || header>>1 > maxPage {
		return 0, 0, nil
	}
	data, size := h.data[used:], (h.width+7)/8
	if n = min(int(header>>1), h.left); header&1 == 1 {
		n = min(8*n, h.left)
		size = (n*h.width + 7) / 8
	}
	if size > len(data) {
		return 0, 0, nil
	}
	h.data, h.left = data[size:], h.left-n
	if header&1 == 1 && h.width > 0 {
		return n, 0, data[:size]
	}
	for i, b := range data[:size] {
		value |= int(b) << (8 * i)
	}
	return n, value, nil
}

// levels are a page's repetition or definition levels, which it reads as runs. An embedding has a
// few runs where it has hundreds of values.
type levels struct {
	hybrid
	packed   []byte
	at, stop int // the bits of packed that are left
}

func newLevels(data []byte, highest, n int) levels {
	return levels{hybrid: hybrid{data, bits.Len(uint(highest)), n}}
}

// next returns a run of n equal levels. n is 0 at the end.
func (l *levels) next() (level, n int) {
	if l.at == l.stop {
		if l.width == 0 {
			n, l.left = l.left, 0
			return 0, n
		}
		if n, level, l.packed = l.hybrid.next(); l.packed == nil || n == 0 {
			return level, n
		}
		l.at, l.stop = 0, n*l.width
	}
	for level, n = l.peek(), 0; l.at < l.stop && l.peek() == level; n++ {
		l.at += l.width
	}
	return level, n
}

func (l *levels) peek() int {
	word := int(l.packed[l.at/8])
	if l.at%8+l.width > 8 {
		word |= int(l.packed[l.at/8+1]) << 8
	}
	return word >> (l.at % 8) & (1<<l.width - 1)
}

// evenRows reports whether rows start at the multiples of width and nowhere else, in a page whose
// first value has the given index.
func evenRows(repeats levels, first, width int) bool {
	for column := first % width; ; {
		level, n := repeats.next()
		switch {
		case n == 0:
			return repeats.left == 0
		case level == 0 && (column != 0 || n > 1 && width > 1), level != 0 && (column == 0 || column+n > width):
			return false
		}
		if column += n; column >= width {
			column = 0
		}
	}
}

// eachList yields the length of the list in each row, or -1 for a null, while yield returns true.
func (c *chunk) eachList(yield func(row, length int) bool) error {
	if err := c.index(); err != nil {
		return err
	}
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	row, length := c.firstRow-1, 0
	for i := range c.pages {
		repeats, defs, _, err := d.load(c, &c.pages[i])
		if err != nil {
			return err
		}
		var repeat, sameRepeat, def, sameDef int
		for range c.pages[i].values {
			if sameRepeat == 0 {
				repeat, sameRepeat = repeats.next()
			}
			if sameDef == 0 {
				def, sameDef = defs.next()
			}
			if sameRepeat, sameDef = sameRepeat-1, sameDef-1; sameRepeat < 0 || sameDef < 0 {
				return c.pages[i].damaged(errLevels)
			}
			if repeat == 0 {
				if row >= c.firstRow && !yield(row, length) {
					return nil
				}
				row, length = row+1, 0
			}
			if def >= c.column.inList {
				length++
			} else if def < c.column.inList-1 {
				length = -1
			}
		}
	}
	if row >= c.firstRow {
		yield(row, length)
	}
	return nil
}

var errLevels = errors.New("bad levels")

// measureFirstList sets the table's width.
func (c *chunk) measureFirstList() error {
	err := c.eachList(func(_, length int) bool {
		c.table.Width = length
		return false
	})
	if err == nil && c.table.Width <= 0 {
		return c.findRaggedRow()
	}
	return err
}

// findRaggedRow says why a chunk's values do not make rows of the table's width.
func (c *chunk) findRaggedRow() error {
	cause := damaged("%d values in the %d rows from row %d", c.values, c.rows, c.firstRow)
	if !c.column.List {
		return cause
	}
	err := c.eachList(func(row, length int) bool {
		switch {
		case length < 0:
			cause = fmt.Errorf("row %d is null, not a list: drop or fill such rows", row)
		case length == 0:
			cause = fmt.Errorf("row %d is an empty list: drop or fill such rows", row)
		case length != c.table.Width:
			cause = fmt.Errorf("row %d is a list of %d and row 0 is a list of %d: pad the lists to one length", row, length, c.table.Width)
		default:
			return true
		}
		return false
	})
	if err != nil {
		return err
	}
	return cause
}
