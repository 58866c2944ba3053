package tensorio

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A csvLayout is what the first rows of a CSV file say about its columns.
type csvLayout struct {
	header  int      // its line, or 0 if there is none
	first   int      // the line of the first row of values
	names   []string // one for each cell of a row
	numeric []string // the names of the columns that start with numbers
	picked  []int
	margins []int // the columns with neither a name nor values, which a spreadsheet leaves around a table
	labeled bool  // a column holds text or an index, so no row of the table is all empty
}

func layoutOf(rows []csvRow, in input) (l csvLayout, err error) {
	if len(rows) == 0 {
		if in.opts.SkipLines > 0 {
			return l, fmt.Errorf("the file has no rows after --skip-lines %d", in.opts.SkipLines)
		}
		return l, errors.New("the file is empty")
	}
	if err := checkTitle(rows); err != nil {
		return l, err
	}
	header, err := hasHeader(rows, in.opts.Header)
	if err != nil {
		return l, err
	}
	top := rows[0]
	if header {
		l.header, rows = top.line, rows[1:]
	}
	width := len(top.cells)
	if len(rows) > 0 {
		l.first, width = rows[0].line, len(rows[0].cells)
		// A delimiter may end every row but the header, or the header alone.
		if n := min(width, len(top.cells)); filled(top.cells[n:])+filled(rows[0].cells[n:]) > 0 {
			return l, unevenRow(rows[0], top.line, len(top.cells))
		}
	}
	var usual []int
	for i := range width {
		name, unnamed := strconv.Itoa(i+1), true
		if header && i < len(top.cells) {
			name, unnamed = unmarkName(top.cells[i]), isBlank(top.cells[i])
		}
		l.names = append(l.names, strings.Clone(name))
		switch cells := column(rows, i); {
		case unnamed && filled(cells) == 0:
			l.margins = append(l.margins, i)
		case header && i == 0 && (unnamed || top.cells[0] == "Unnamed: 0") && !slices.ContainsFunc(cells, isFraction):
			l.labeled = true // by the index of pandas or the row names of R
		case isText(cells):
			l.labeled, usual = true, append(usual, i)
		default:
			l.numeric, usual = append(l.numeric, l.names[i]), append(usual, i)
		}
	}
	if l.picked, err = pickColumns(l.names, usual, in); errors.Is(err, ErrNoArray) && !header {
		err = fmt.Errorf("%w: line %d was read as values; if it has the names, give --header yes", err, top.line)
	} else if errors.Is(err, ErrNoArray) {
		err = fmt.Errorf("%w, the names in line %d: if those are wrong, give --skip-lines, --delimiter or --header no", err, top.line)
	}
	for _, i := range l.picked {
		if !utf8.ValidString(l.names[i]) {
			return l, fmt.Errorf("line %d: the name %.60q is not UTF-8: save the file as CSV in UTF-8", top.line, l.names[i])
		}
	}
	return l, err
}

func column(rows []csvRow, i int) (cells []string) {
	for _, row := range rows {
		if i < len(row.cells) {
			cells = append(cells, row.cells[i])
		}
	}
	return cells
}

func countKinds(cells []string) (counts [textCell + 1]int) {
	for _, cell := range cells {
		counts[kindOf(cell)]++
	}
	return counts
}

func isText(cells []string) bool {
	counts := countKinds(cells)
	return counts[textCell] > counts[numberCell]
}

func isFraction(cell string) bool {
	return kindOf(cell) == numberCell && strings.ContainsAny(cell, ".,")
}

// checkTitle fails if the names that stand right above the first numbers are not in the first row,
// and that row is shorter than they are.
func checkTitle(rows []csvRow) error {
	for i := 1; i+1 < len(rows) && i <= 20; i++ {
		here, below := countKinds(rows[i].cells), countKinds(rows[i+1].cells)
		if here[numberCell] > 0 && filled(rows[i].cells) > 2 || countKinds(rows[0].cells)[textCell] == 0 {
			break
		}
		if here[numberCell] == 0 && below[numberCell] > 0 && here[textCell] > max(filled(rows[0].cells), below[textCell]) {
			return fmt.Errorf("line %d looks like a title, and line %d like the names of the columns: give --skip-lines %d",
				rows[0].line, rows[i].line, rows[i].line-1)
		}
	}
	return nil
}

// hasHeader judges the first row by its cells that stand above numbers.
func hasHeader(rows []csvRow, given HeaderRow) (bool, error) {
	if given != HeaderAuto {
		return given == HeaderYes, nil
	}
	top := rows[0]
	var above []string
	fractionsBelow := len(rows) > 1
	for i, cell := range top.cells {
		if below := column(rows[1:], i); !isText(below) && !isBlank(cell) {
			above = append(above, strings.TrimSpace(cell))
			fractionsBelow = fractionsBelow && !slices.ContainsFunc(below, func(c string) bool { return kindOf(c) == numberCell && !isFraction(c) })
		}
	}
	counts := countKinds(above)
	switch {
	case len(above) == 0:
		return countKinds(top.cells)[textCell] > 0, nil
	case counts[textCell] > 0 && counts[numberCell] == 0:
		return true, nil
	case counts[textCell] == 0 && (len(rows) == 1 || !numbersAsNames(above, rows[1].cells[0], fractionsBelow)):
		return false, nil
	}
	return false, fmt.Errorf("line %d could be names or values (%s): give --header yes or --header no", top.line, quoteNames(top.cells))
}

// numbersAsNames reports whether cells count up as years do, or as the names that pandas makes up,
// and the next row does not just count on.
func numbersAsNames(cells []string, next string, fractionsBelow bool) bool {
	start, _ := strconv.Atoi(cells[0])
	for i, cell := range cells {
		if cell != strconv.Itoa(start+i) {
			return false
		}
	}
	if fractionsBelow {
		return len(cells) > 1 || start == 0
	}
	return next != strconv.Itoa(start+len(cells)) && (start == 0 && len(cells) >= 4 || 1900 <= start && start <= 2100 && len(cells) >= 2)
}

func unevenRow(row csvRow, otherLine, otherCells int) error {
	fix := "mend the row, or put a cell that holds the delimiter in quotes"
	if otherCells == 1 && len(row.cells) == 2 {
		fix = fmt.Sprintf("give --decimal , for decimal commas, or --skip-lines %d for a title", row.line-1)
	} else if otherCells == 1 {
		fix = fmt.Sprintf("if that is a title, give --skip-lines %d", row.line-1)
	} else if len(row.cells) < otherCells {
		fix = "remove the line if it is a note, and copy the file again if it was cut off"
	}
	return fmt.Errorf("line %d has %d cells and line %d has %d: %s", row.line, len(row.cells), otherLine, otherCells, fix)
}
