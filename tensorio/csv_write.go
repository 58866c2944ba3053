package tensorio

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/internal/number"
)

// notText matches the names that a spreadsheet would take for a formula, a number, a date or an
// error, and those that we would not read back as they are.
var notText = regexp.MustCompile(`(?i)^([-=+@'#\s\d]|[.,($€£]\s*[-.\d]|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d+$|unnamed: 0$)|\s$`)

func needsMark(name string) bool { return notText.MatchString(name) || kindOf(name) != textCell }

func markName(name string) string {
	if needsMark(name) {
		return "'" + name
	}
	return name
}

// unmarkName returns the name in a cell of the header.
func unmarkName(cell string) string {
	if name, marked := strings.CutPrefix(cell, "'"); marked && needsMark(name) {
		return name
	}
	return strings.TrimSpace(cell)
}

func csvWriter(delimiter rune) func(io.Writer, []body, Options) error {
	return func(w io.Writer, arrays []body, _ Options) error { return writeCSV(w, arrays[0], delimiter) }
}

// writeCSV writes a matrix by rows, and a vector as a column unless its elements have names.
func writeCSV(w io.Writer, array body, delimiter rune) error {
	rank, columns := len(array.Shape), 1
	if rank > 2 {
		return fmt.Errorf("%w: a table has two axes, and %v has %d: write a .npy file", tadpole.ErrShape, array.Header, rank)
	} else if rank == 2 || rank == 1 && len(array.Columns) == array.Shape[0] {
		columns = array.Shape[rank-1]
	}
	out := bufio.NewWriterSize(w, 256<<10)
	if len(array.Columns) == columns && columns > 0 {
		names := make([]string, columns)
		for i, name := range array.Columns {
			// A name with any delimiter in it is quoted, since a reader has to guess which is ours.
			if names[i] = markName(name); strings.ContainsAny(name, ",;|\t\"\r\n") {
				names[i] = `"` + strings.ReplaceAll(names[i], `"`, `""`) + `"`
			}
		}
		fmt.Fprintln(out, strings.Join(names, string(delimiter)))
	}
	width := array.DType.Size()
	block := make([]byte, 8192*width)
	for done, count := 0, Whole(array.Shape).Len(); done < count; {
		n := min(count-done, len(block)/width)
		if _, err := io.ReadFull(array.elements, block[:n*width]); err != nil {
			return err
		}
		for i := range n {
			end := delimiter
			if done++; done%columns == 0 {
				end = '\n'
			}
			if _, err := out.Write(append(appendCell(out.AvailableBuffer(), number.Load(array.DType, block, i)), byte(end))); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// appendCell appends the shortest text that gives n again. A float keeps its point, so that other
// programs read it as one.
func appendCell(text []byte, n number.Number) []byte {
	if n.DType.IsSigned() && !n.DType.IsFloat() {
		return strconv.AppendInt(text, int64(n.Cast(tadpole.Int64).Bits), 10)
	} else if !n.DType.IsFloat() {
		return strconv.AppendUint(text, n.Cast(tadpole.Uint64).Bits, 10)
	}
	f, start, form := n.Float64(), len(text), byte('f')
	if math.IsInf(f, 1) {
		return append(text, "Inf"...) // a spreadsheet would take +Inf for a formula
	} else if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		form = 'e'
	}
	text = strconv.AppendFloat(text, f, form, -1, max(32, 8*n.DType.Size()))
	if form == 'f' && !math.IsNaN(f) && bytes.IndexByte(text[start:], '.') < 0 {
		text = append(text, ".0"...)
	}
	return text
}
