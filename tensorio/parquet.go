package tensorio

import (
	"fmt"
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/internal/parquet"
	"github.com/tadpole/tadpole/internal/scratch"
)

func openParquet(in input) (stored, error) {
	if cpu.IsBigEndian {
		return stored{}, errBigEndian
	}
	file, err := parquet.Open(in.data, in.size)
	if err != nil {
		return stored{}, err
	}
	columns, err := pickParquetColumns(file.Columns, in)
	if err != nil {
		return stored{}, err
	}
	t := new(parquetTable)
	if t.Table, err = file.Table(columns, sync.OnceValues(t.newScratch)); err != nil {
		return stored{}, err
	}
	h := Header{DType: t.DType, Shape: []int{t.Rows}}
	switch {
	case columns[0].List:
		h.Name, h.Shape = columns[0].Name, append(h.Shape, t.Width)
	case in.pick != "":
		h.Name = in.pick
	default:
		h.Shape, h.ColumnMajor = append(h.Shape, len(columns)), len(columns) > 1
		for _, c := range columns {
			h.Columns = append(h.Columns, c.Name)
		}
	}
	return stored{Header: h, data: t, closer: t}, nil
}

func pickParquetColumns(all []parquet.Column, in input) ([]parquet.Column, error) {
	var names, numeric, lists []string
	var usual []int
	for i, c := range all {
		if names = append(names, c.Name); c.Index {
			continue
		}
		if usual = append(usual, i); c.DType != 0 && c.List {
			lists = append(lists, c.Name)
		} else if c.DType != 0 {
			numeric = append(numeric, c.Name)
		}
	}
	picked, err := pickColumns(names, usual, in)
	if err != nil {
		return nil, err
	}
	fix := "write it as floats"
	if len(lists) > 0 {
		fix = "pick one list as FILE:COLUMN from " + quoteNames(lists)
		if len(numeric) > 0 {
			fix += ", or numbers with " + columnsFlag(numeric)
		}
	} else if len(numeric) > 0 {
		fix = "write it as floats, or pick the numeric columns with " + columnsFlag(numeric)
	}
	var columns []parquet.Column
	for _, i := range picked {
		switch c := all[i]; {
		case c.DType == 0:
			return nil, fmt.Errorf("%w: column %.60q holds %s: %s", tadpole.ErrDType, c.Name, c.Holds, fix)
		case c.List && len(picked) > 1:
			return nil, fmt.Errorf("column %.60q holds lists, which cannot be read with other columns: %s", c.Name, fix)
		default:
			columns = append(columns, c)
		}
	}
	return columns, nil
}

// A parquetTable owns the scratch file that a wide table asks for.
type parquetTable struct {
	*parquet.Table
	scratch *scratch.File
}

func (t *parquetTable) newScratch() (_ parquet.Scratch, err error) {
	t.scratch, err = scratch.Create()
	return t.scratch, err
}

func (t *parquetTable) Close() error {
	t.Forget()
	return t.scratch.Close()
}
