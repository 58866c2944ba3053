package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
	"github.com/tadpole/tadpole/tensorio"
)

func (a *app) statsCommand() *cobra.Command {
	var (
		opts   tadpole.SummaryOptions
		asJSON bool
		output string
	)
	cmd := &cobra.Command{
		Use:   "stats IN...",
		Short: "Count, mean, variance, std, min, max, skewness and kurtosis, in one pass",
		Example: `  tadpole stats features.npy --axes 0
  tadpole stats part-*.npy --axes 0 --skip-nan -o fit.npz`,
		Args: files(1, 0),
	}
	flags := cmd.Flags()
	flags.Var(value(&opts.Axes, "AXES", parseAxes), "axes", "the axes to reduce: 0 gives a row for each column (default all)")
	flags.Var(value(&opts.DDOF, "N", parseCount), "ddof", "the variance divides by count - N (default 0)")
	flags.BoolVar(&opts.Adjusted, "adjusted", false, "sample-adjusted skewness and kurtosis, as in pandas")
	flags.BoolVar(&opts.SkipNaN, "skip-nan", false, "leave NaNs out")
	flags.BoolVar(&opts.KeepDims, "keep-dims", false, "keep the reduced axes, with length 1")
	flags.BoolVar(&asJSON, "json", false, "print JSON in place of the table")
	flags.StringVarP(&output, "output", "o", "", "save the statistics to a .npz or .safetensors `FILE`, in place of the table")
	return a.reads(cmd, func(s *session, args []string) error {
		saves := flags.Changed("output")
		// A format that cannot hold them should fail before the work.
		if saves && tensorio.WriteAll(io.Discard, output, nil, s.options) != nil {
			return fmt.Errorf("%s: statistics are several arrays: name a .npz or .safetensors file, or use --json", output)
		}
		x, err := s.open(args...)
		if err != nil {
			return err
		}
		stats, err := s.summarize(x, opts)
		if err == nil && saves {
			err = stats.Save(output)
		}
		if err != nil || saves && !asJSON {
			return err
		}
		return printStats(a.stdout, stats, asJSON)
	})
}

func (s *session) summarize(x *batch.Chain, opts tadpole.SummaryOptions) (stats *batch.Statistics, err error) {
	err = interruptible(func(ctx context.Context) error {
		stats, err = s.Summarize(ctx, x, opts)
		return err
	})
	return stats, err
}

// A statColumn is one statistic of every TAD. Counts are exact as float64 up to 2^53.
type statColumn struct {
	stat   tadpole.Stat
	values []float64
}

func printStats(w io.Writer, stats *batch.Statistics, asJSON bool) error {
	counts, err := tadpole.Data[int64](stats.Count())
	if err != nil {
		return err
	}
	columns := []statColumn{{tadpole.Count, make([]float64, len(counts))}}
	for i, n := range counts {
		columns[0].values[i] = float64(n)
	}
	for _, stat := range batch.Stats()[1:] {
		values, err := tadpole.Data[float64](stats.Stat(stat))
		if err != nil {
			return err
		}
		columns = append(columns, statColumn{stat, values})
	}
	out := bufio.NewWriter(w)
	if asJSON {
		writeStatsJSON(out, columns, stats.Count().Shape())
	} else {
		writeStatsTable(out, columns, stats.Count().Shape(), stats.Columns)
	}
	return out.Flush()
}

func (c statColumn) format(value float64, digits int) string {
	if c.stat == tadpole.Count {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', digits, 64)
}

func writeStatsTable(w io.Writer, columns []statColumn, dims []int, names []string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	for _, c := range columns {
		fmt.Fprintf(table, "\t%v", c.stat)
	}
	fmt.Fprintln(table, "\t")
	for i := range columns[0].values {
		fmt.Fprint(table, rowLabel(i, dims, names))
		for _, c := range columns {
			fmt.Fprint(table, "\t", c.format(c.values[i], 6))
		}
		fmt.Fprintln(table, "\t")
		if i%4096 == 4095 { // aligning holds rows in memory
			table.Flush()
		}
	}
}

// rowLabel gives the indices of TAD i, with a column's name in place of the last.
func rowLabel(i int, dims []int, names []string) string {
	if len(dims) == 0 {
		return "all"
	}
	indices := make([]string, len(dims))
	for axis, rest := len(dims)-1, i; axis >= 0; axis-- {
		indices[axis], rest = strconv.Itoa(rest%dims[axis]), rest/dims[axis]
	}
	if len(names) > 0 {
		indices[len(dims)-1] = printable(names[i%len(names)])
	}
	return strings.Join(indices, ",")
}

// writeStatsJSON streams the lists, which may be far larger as text than as numbers.
func writeStatsJSON(w io.Writer, columns []statColumn, dims []int) {
	separator := "{"
	for _, c := range columns {
		fmt.Fprintf(w, "%s\n  %q: ", separator, c.stat)
		c.writeNested(w, c.values, dims)
		separator = ","
	}
	fmt.Fprintln(w, "\n}")
}

func (c statColumn) writeNested(w io.Writer, values []float64, dims []int) {
	switch {
	case len(dims) > 0:
		fmt.Fprint(w, "[")
		for i := range dims[0] {
			if i > 0 {
				fmt.Fprint(w, ", ")
			}
			c.writeNested(w, values[i*(len(values)/dims[0]):][:len(values)/dims[0]], dims[1:])
		}
		fmt.Fprint(w, "]")
	case math.IsNaN(values[0]):
		fmt.Fprint(w, "null")
	case math.IsInf(values[0], 1):
		fmt.Fprint(w, `"inf"`)
	case math.IsInf(values[0], -1):
		fmt.Fprint(w, `"-inf"`)
	default:
		fmt.Fprint(w, c.format(values[0], -1))
	}
}
