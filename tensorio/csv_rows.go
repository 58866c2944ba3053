package tensorio

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/memory"
)

const (
	csvMaxRow     = 16 << 20
	csvSampleRows = 100     // that the layout is judged by
	csvSampleSize = 1 << 20 // and their bytes, give or take a row
)

// A csvText is a CSV file that can be split into rows from its start, under any delimiter.
type csvText struct {
	in        input
	skip      int // lines
	delimiter rune
	bareCR    bool // its lines end in a carriage return alone
}

func newCSVText(in input) (csvText, error) {
	opts := in.opts
	t := csvText{in: in, skip: opts.SkipLines, delimiter: opts.Delimiter}
	switch {
	case opts.Decimal != 0 && opts.Decimal != '.' && opts.Decimal != ',':
		return t, fmt.Errorf("%w: --decimal is a point or a comma, not %q", tadpole.ErrValue, opts.Decimal)
	case opts.Delimiter < 0 || opts.Delimiter > 0 && strings.ContainsRune("\"\r\n.-+0123456789\uFFFD", opts.Delimiter):
		return t, fmt.Errorf("%w: --delimiter cannot be %q", tadpole.ErrValue, opts.Delimiter)
	case opts.SkipLines < 0:
		return t, fmt.Errorf("%w: --skip-lines cannot be %d", tadpole.ErrValue, opts.SkipLines)
	}
	head, err := io.ReadAll(io.LimitReader(t.text(), csvSampleSize))
	if err != nil {
		return t, err
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return t, errors.New("the file is not UTF-8 text: save it as CSV in UTF-8")
	}
	t.bareCR = bytes.IndexByte(head, '\r') >= 0 && !bytes.Contains(head, []byte("\r\n")) && bytes.Count(head, []byte("\r")) > bytes.Count(head, []byte("\n"))
	// Excel takes a first line of "sep=;" for the delimiter.
	if len(head) > 5 && bytes.HasPrefix(head, []byte("sep=")) && strings.IndexByte(",;|\t", head[4]) >= 0 && (head[5] == '\r' || head[5] == '\n') {
		if t.skip = max(t.skip, 1); t.delimiter == 0 {
			t.delimiter = rune(head[4])
		}
	}
	if t.delimiter == 0 {
		t.delimiter = t.findDelimiter()
	}
	return t, nil
}

func (t csvText) text() io.Reader {
	return transform.NewReader(io.NewSectionReader(t.in.data, 0, t.in.size), unicode.BOMOverride(transform.Nop))
}

// findDelimiter returns the delimiter that splits most rows evenly. A comma comes last, since it also
// occurs within numbers. Failing all, it is one that splits any row, so that the error is about that.
func (t csvText) findDelimiter() rune {
	best, bestScore := ';', 0
	for _, t.delimiter = range "\t;|," {
		rows, _ := t.sample() // the rows before an error still count
		if t.delimiter == ',' && t.in.opts.Decimal == ',' && len(rows) > 0 &&
			(len(rows[0].cells) == 1 || len(rows[0].cells) == 2 && numberLike.MatchString(strings.Join(rows[0].cells, ","))) {
			break // one column
		}
		counts, score := map[int]int{}, 0
		for i, row := range rows {
			if n := len(row.cells); n > 1 {
				counts[n]++
				score = max(score, counts[n])
			} else if i == len(rows)-1 && t.delimiter != ',' {
				score /= 2 // it is in a title, or in some text
			}
		}
		if score > bestScore || bestScore == 0 && t.delimiter == ',' {
			best, bestScore = t.delimiter, score
		}
	}
	return best
}

type csvRow struct {
	cells []string
	line  int
}

// sample returns the first rows that are not blank.
func (t csvText) sample() (rows []csvRow, err error) {
	r := t.rows()
	for len(rows) < csvSampleRows && (len(rows) < 3 || r.InputOffset() < csvSampleSize) {
		row, err := r.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, err
		}
		if filled(row.cells) > 0 {
			rows = append(rows, csvRow{slices.Clone(row.cells), row.line})
		}
	}
	return rows, nil
}

// csvRows reads one row at a time.
type csvRows struct {
	*csv.Reader
	source  *csvSource
	skipped int
	line    int // of the last row
}

func (t csvText) rows() *csvRows { return t.rowsOf(t.text()) }

func (t csvText) rowsOf(lines io.Reader) *csvRows {
	source := &csvSource{text: lines, bareCR: t.bareCR}
	text := bufio.NewReaderSize(source, 64<<10)
	for skipped := 0; skipped < t.skip; source.inRow = 0 {
		if _, err := text.ReadSlice('\n'); err == nil {
			skipped++
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			break // the first row meets it again
		}
	}
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = t.delimiter, -1, true
	r.TrimLeadingSpace = t.delimiter != '\t' // it would take the tab after an empty cell for space
	return &csvRows{Reader: r, source: source, skipped: t.skip, line: t.skip}
}

// next returns a row whose cells last until the next call.
func (r *csvRows) next() (csvRow, error) {
	r.source.inRow = 0
	cells, err := r.Read()
	if err == nil {
		line, _ := r.FieldPos(0)
		r.line = r.skipped + line
		return csvRow{cells, r.line}, nil
	}
	if quote := new(csv.ParseError); errors.Is(err, errLongRow) {
		err = fmt.Errorf("the row after line %d is longer than %s: close any open quote in it", r.line, memory.FormatSize(csvMaxRow))
	} else if errors.As(err, &quote) {
		err = fmt.Errorf(`line %d has a stray or unclosed quote: put the whole cell in quotes and write a quote within it as "", `+
			"or give the right --delimiter or --skip-lines", r.skipped+quote.StartLine)
	}
	return csvRow{}, err
}

var errLongRow = errors.New("long row")

// A csvSource ends a row that would fill memory, and gives lines the ending that encoding/csv knows.
type csvSource struct {
	text   io.Reader
	bareCR bool
	inRow  int
}

func (s *csvSource) Read(p []byte) (int, error) {
	if s.inRow > csvMaxRow {
		return 0, errLongRow
	}
	n, err := s.text.Read(p)
	for i := 0; s.bareCR && i < n; i++ {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	s.inRow += n
	return n, err
}
