package tensorio

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	csvBlock      = 256 << 10
	csvMaxWorkers = 16 // so that their buffers stay within a few MiB
)

// A parsedBlock is some whole lines, and their elements.
type parsedBlock struct {
	bytes.Buffer
	lines []byte
	rows  int
	ok    bool
}

var parsedBlocks = sync.Pool{New: func() any { return new(parsedBlock) }}

// parseBlocks parses blocks of lines on many cores. It gives up on any error, and on whatever needs
// the whole file to judge, and leaves those to one parser that knows its line. A cut within quotes is
// such an error: it leaves the quote open.
func (t csvText) parseBlocks(start *csvParser, out io.Writer) (rows int, ok bool) {
	if t.in.size <= csvBlock || t.bareCR {
		return 0, false
	}
	var failed atomic.Bool
	queue := make(chan chan *parsedBlock, min(runtime.GOMAXPROCS(0), csvMaxWorkers))
	go func() {
		defer close(queue)
		text, rest := t.text(), []byte(nil)
		for first, end := true, false; !end && !failed.Load(); first = false {
			block := parsedBlocks.Get().(*parsedBlock)
			lines := slices.Grow(append(block.lines[:0], rest...), csvBlock)
			n, err := io.ReadFull(text, lines[len(rest):len(rest)+csvBlock])
			lines, end = lines[:len(rest)+n], errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
			if !end {
				n = wholeLines(lines)
				lines, rest = lines[:n], append(rest[:0], lines[n:]...)
			}
			if !end && err != nil || len(rest) > csvMaxRow/2 {
				failed.Store(true)
				return
			}
			result := make(chan *parsedBlock, 1)
			queue <- result
			block.lines = lines
			go func() { result <- t.parseBlock(start, block, first) }()
		}
	}()
	for result := range queue {
		block := <-result
		if _, err := block.WriteTo(out); err != nil || !block.ok {
			failed.Store(true)
		}
		rows += block.rows
		parsedBlocks.Put(block)
	}
	return rows, !failed.Load()
}

// wholeLines returns the end of the last whole line that is not empty: an empty one counts only before a row.
func wholeLines(text []byte) int {
	n := len(bytes.TrimRight(text[:bytes.LastIndexByte(text, '\n')+1], "\r\n"))
	if n > 0 {
		n += bytes.IndexByte(text[n:], '\n') + 1
	}
	return n
}

func (t csvText) parseBlock(start *csvParser, block *parsedBlock, first bool) *parsedBlock {
	block.Reset()
	p := start.writingTo(block)
	if !first {
		t.skip, p.header, p.rows = 0, 0, 1 // it has rows above it, and no header
	}
	above := p.rows
	err := p.parse(t.rowsOf(bytes.NewReader(block.lines)))
	block.rows, block.ok = p.rows-above, err == nil && p.rows > 0 && !p.endsInTotal()
	return block
}
