package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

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
	flags.Var(axesValue(&opts.Axes), "axes", "the axes to reduce: 0 gives a row for each column (default all)")
	flags.Var(value(&opts.DDOF, "N", parseCount), "ddof", "the variance divides by count - N (default 0)")
	flags.BoolVar(&opts.Adjusted, "adjusted", false, "sample-adjusted skewness and kurtosis, as in pandas")
	flags.BoolVar(&opts.SkipNaN, "skip-nan", false, "leave NaNs out")
	flags.BoolVar(&opts.KeepDims, "keep-dims", false, "keep the reduced axes, with length 1")
	flags.BoolVar(&asJSON, "json", false, "print JSON in place of the table")
	flags.StringVarP(&output, "output", "o", "", "save the statistics to a .npz or .safetensors `FILE`, in place of the table")
	return a.reads(cmd, func(s *session, args []string) error {
		saves := flags.Changed("output")
		if saves {
			if tensorio.WriteAll(io.Discard, output, nil, s.options) != nil {
				return fmt.Errorf("%s: statistics are several arrays: name a .npz or .safetensors file, or use --json", output)
			}
			if err := checkOutput(output); err != nil {
				return err
			}
		}
		x, err := s.open(args...)
		if err != nil {
			return err
		}
		stats, err := s.summarize(x, opts, output)
		if err != nil || saves && !asJSON {
			return err
		}
		columns, err := stats.columns(s)
		if err != nil {
			return err
		}
		h := x.Header()
		if last := len(h.Shape) - 1; opts.Axes == nil || slices.Contains(opts.Axes, last) || slices.Contains(opts.Axes, -1) {
			h.Columns = nil
		}
		return printStats(a.stdout, columns, h.Columns, asJSON)
	})
}

// statistics are in memory or, if they do not fit there, in a file.
type statistics struct {
	*batch.Statistics
	path string
}

// summarize also saves the statistics, if there is an output.
func (s *session) summarize(x *batch.Chain, opts tadpole.SummaryOptions, output string) (stats statistics, err error) {
	err = interruptible(func(ctx context.Context) error {
		if stats.Statistics, err = s.Summarize(ctx, x, opts); err == nil && output != "" {
			return stats.Save(output)
		} else if !errors.Is(err, tadpole.ErrOutOfMemory) {
			return err
		}
		if stats.path = output; output == "" {
			stats.path = filepath.Join(os.TempDir(), "tadpole-"+rand.Text()+".safetensors")
			s.temporary = stats.path
		}
		return s.SaveStatistics(ctx, stats.path, x, opts)
	})
	return stats, err
}

func (stats statistics) columns(s *session) (columns []*statColumn, err error) {
	defer s.removeTemporary()
	for _, stat := range batch.Stats() {
		c := &statColumn{stat: stat}
		if stats.Statistics != nil {
			c.dims = stats.Stat(stat).Shape()
			c.load(stats.Stat(stat), nil)
		} else {
			if c.file, err = tensorio.Open(stats.path+":"+stat.String(), tensorio.Options{}); err != nil {
				return nil, err
			}
			c.dims, s.opened = c.file.Header().Shape, append(s.opened, c.file)
		}
		columns = append(columns, c)
	}
	return columns, nil
}
