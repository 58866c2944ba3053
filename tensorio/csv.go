package tensorio

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tadpole/tadpole"
)

// openCSV parses the whole file, since only that tells the number of rows.
func openCSV(in input) (stored, error) {
	text, err := newCSVText(in)
	if err != nil {
		return stored{}, err
	}
	sample, err := text.sample()
	if err != nil {
		return stored{}, err
	}
	layout, err := layoutOf(sample, in)
	if err != nil {
		return stored{}, err
	}
	start := &csvParser{csvLayout: layout, opts: in.opts, pointsInDoubt: text.delimiter == ';' && in.opts.Decimal == 0}
	var elements spill
	rows, ok := text.parseBlocks(start, &elements)
	if !ok {
		elements.Close()
		elements = spill{}
		p := start.writingTo(&elements)
		if err := p.parse(text.rows()); err != nil {
			elements.Close()
			return stored{}, err
		}
		rows = p.rows
	}
	h := Header{Name: in.pick, DType: tadpole.Float64, Shape: []int{rows}}
	if in.pick == "" {
		h.Shape = append(h.Shape, len(layout.picked))
		for i := 0; i < len(layout.picked) && layout.header > 0; i++ {
			h.Columns = append(h.Columns, layout.names[layout.picked[i]])
		}
	}
	return elements.holding(stored{Header: h}), nil
}

// A csvParser turns rows of cells into rows of float64.
type csvParser struct {
	csvLayout
	opts Options
	out  *bufio.Writer
	rows int
	last csvRow

	values, sums []float64 // of the last row, and of those before it
	// Where semicolons separate cells, 1.250 often means 1250. One point that cannot be read so settles it.
	pointsInDoubt bool
	doubt         error
}

// writingTo returns a copy of p that is ready to parse.
func (p *csvParser) writingTo(w io.Writer) *csvParser {
	ready := *p
	ready.out, ready.sums, ready.values = bufio.NewWriterSize(w, 64<<10), make([]float64, len(p.picked)), make([]float64, len(p.picked))
	return &ready
}

func (p *csvParser) parse(rows *csvRows) error {
	oneColumn := len(p.names) == 1
	for {
		previous := max(rows.line, p.header)
		row, err := rows.next()
		if errors.Is(err, io.EOF) {
			return cmp.Or(p.doubt, p.checkTotals(), p.out.Flush())
		} else if err != nil {
			return err
		}
		if row.line <= p.header {
			continue
		}
		// In a table of one column, an empty line is a row of empty cells too.
		for line := previous + 1; oneColumn && p.rows+p.header > 0 && line < row.line && err == nil; line++ {
			err = p.emptyRow(line)
		}
		_, start := rows.FieldPos(0)
		switch {
		case err != nil:
		case !isBlank(row.cells[0]) || filled(row.cells) > 0, oneColumn && row.cells[0] == "" && start == 1: // pandas writes NaN as ""
			err, p.last.line, p.last.cells = p.row(row), row.line, append(p.last.cells[:0], row.cells...)
		case len(row.cells) == len(p.names) && (p.header > 0 || p.rows > 0 || p.opts.EmptyRows == EmptyRowsNaN):
			err = p.emptyRow(row.line)
		}
		if err != nil {
			return err
		}
	}
}

func (p *csvParser) row(row csvRow) error {
	if len(row.cells) != len(p.names) {
		return unevenRow(row, cmp.Or(p.first, p.header), len(p.names))
	}
	for _, i := range p.margins {
		if !isBlank(row.cells[i]) && len(p.opts.Columns) == 0 && !slices.Contains(p.picked, i) {
			return fmt.Errorf("line %d has %.40q in column %d, which has no name and starts empty: pick the columns with --columns", row.line, row.cells[i], i+1)
		}
	}
	for k, i := range p.picked {
		cell := row.cells[i]
		v, err := parseCell(cell, p.opts.Decimal)
		if err != nil {
			return fmt.Errorf("line %d, column %.60q: %.40q %s", row.line, p.names[i], cell, p.whyNot(row, i, err))
		}
		if p.pointsInDoubt && strings.Contains(cell, ".") {
			if !mayBeGrouped(cell) {
				p.pointsInDoubt, p.doubt = false, nil
			} else if p.doubt == nil {
				p.doubt = fmt.Errorf("line %d, column %.60q: the point in %q could separate thousands: give --decimal , if it does, and --decimal . if not", row.line, p.names[i], cell)
			}
		}
		if !math.IsNaN(p.values[k]) {
			p.sums[k] += p.values[k]
		}
		p.values[k] = v
	}
	return p.emit(p.values)
}

func (p *csvParser) emit(values []float64) error {
	data := p.out.AvailableBuffer()
	for _, v := range values {
		if math.IsNaN(v) {
			v = math.Float64frombits(0x7ff8 << 48) // NumPy's NaN, bit for bit
		}
		data = binary.NativeEndian.AppendUint64(data, math.Float64bits(v))
	}
	p.rows++
	_, err := p.out.Write(data)
	return err
}

func (p *csvParser) emptyRow(line int) error {
	switch {
	case p.opts.EmptyRows == EmptyRowsNaN:
		return p.emit(slices.Repeat([]float64{math.NaN()}, len(p.picked)))
	case p.opts.EmptyRows == EmptyRowsSkip || p.labeled:
		return nil
	}
	return fmt.Errorf("line %d has only empty cells: give --empty-rows skip if it is a gap, or --empty-rows nan if its values are missing", line)
}

// whyNot gives the cause and the fix for cell i, which does not parse.
func (p *csvParser) whyNot(row csvRow, i int, err error) string {
	cell := strings.TrimSpace(row.cells[i])
	_, asPoint := parseCell(cell, '.')
	_, asComma := parseCell(cell, ',')
	fields := strings.Fields(cell)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return "is past the range of float64: write Inf if that is meant"
	case asPoint == nil && asComma == nil && strings.Contains(cell, ","):
		return "has a comma: give --decimal , if it is the decimal mark, or --decimal . if it separates thousands"
	case len(p.names) == 1 && len(fields) > 1 && !slices.ContainsFunc(fields, func(f string) bool { return kindOf(f) == textCell }) && asPoint != nil:
		return "is several numbers: give --delimiter space"
	case asComma == nil && strings.Contains(cell, ","):
		return "has a decimal comma: give --decimal ,"
	case asPoint == nil && p.opts.Decimal == ',':
		return "has a decimal point: give --decimal . or use one mark throughout"
	case asPoint == nil:
		return "has thousands separators: give --decimal ."
	case kindOf(cell) == numberCell:
		return "is not a plain number: save the column without units or formatting"
	case p.header > 0 && unmarkName(cell) == p.names[i]:
		return "repeats the header: remove the line, or give the parts as separate files"
	case len(p.numeric) > 0 && !slices.Contains(p.numeric, p.names[i]):
		return "is text: pick the numeric columns with " + columnsFlag(p.numeric)
	case len(p.names) == 1 && len(p.numeric) == 0:
		return "is not a number: if the line holds several cells, give --delimiter"
	case p.rows == 0 && p.header == 0:
		return "is text: if the line names the columns, give --header yes"
	case p.rows == 0 && countKinds(row.cells)[numberCell] == 0:
		return fmt.Sprintf("is text: if the table starts here, give --skip-lines %d, and if below, --skip-lines %d", row.line-1, row.line)
	}
	return "is not a number: correct it, write NA if it is missing, or leave the column out with --columns"
}

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand )?totals?|sum):?\s*$`)

func (p *csvParser) endsInTotal() bool {
	return slices.ContainsFunc(p.last.cells, totalLabel.MatchString)
}

// checkTotals fails if the last row is labeled as a total, and is one.
func (p *csvParser) checkTotals() error {
	if p.rows < 3 || !p.endsInTotal() {
		return nil
	}
	for k, v := range p.values {
		if math.IsNaN(v) || v != 0 && math.Abs(v-p.sums[k]) <= 1e-3*math.Abs(v) {
			return fmt.Errorf("line %d holds the totals of the rows above it: remove it", p.last.line)
		}
	}
	return nil
}
