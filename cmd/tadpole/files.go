package main

import (
	"context"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
	"github.com/tadpole/tadpole/internal/parquet"
	"github.com/tadpole/tadpole/tensorio"
)

// A session is what a command that reads files works with.
type session struct {
	batch.Runner
	options   tensorio.Options
	opened    []io.Closer
	inputs    []string
	temporary string // a file of statistics that did not fit in memory
}

// readingFlags adds the flags that say how files are read.
func readingFlags(cmd *cobra.Command, opts *tensorio.Options) {
	cmd.Flags().StringSliceVar(&opts.Columns, "columns", nil, "the columns to read from a table, as `a,b` (default all)")
	cmd.Flags().Var(value(&opts.Delimiter, "CHAR", oneOf(map[string]rune{"tab": '\t', `\t`: '\t', "space": ' '}, parseRune)),
		"delimiter", "what separates the cells of a CSV file: a character, tab or space (default detected)")
	cmd.Flags().Var(value(&opts.Decimal, "CHAR", oneOf(map[string]rune{".": '.', ",": ','}, nil)),
		"decimal", "the decimal mark of a CSV file that is read: . or , (default .)")
	cmd.Flags().Var(value(&opts.Header, "WHEN", oneOf(map[string]tensorio.HeaderRow{"auto": tensorio.HeaderAuto, "yes": tensorio.HeaderYes, "no": tensorio.HeaderNo}, nil)),
		"header", "whether a CSV file starts with column names: auto, yes or no (default auto)")
	cmd.Flags().Var(value(&opts.SkipLines, "N", parseCount), "skip-lines", "the lines to skip at the start of a CSV file")
	cmd.Flags().Var(value(&opts.EmptyRows, "HOW", oneOf(map[string]tensorio.EmptyRows{"auto": tensorio.EmptyRowsAuto, "skip": tensorio.EmptyRowsSkip, "nan": tensorio.EmptyRowsNaN}, nil)),
		"empty-rows", "what an empty row of a CSV file is: auto, skip or nan (default auto)")
	complete(cmd, "empty-rows", "auto", "skip", "nan")
	complete(cmd, "decimal", ".", ",")
	complete(cmd, "delimiter", "tab", "space")
	complete(cmd, "header", "auto", "yes", "no")
}

var (
	tableName   = regexp.MustCompile(`(?i)\.(csv|tsv|parquet)(:|$)`)
	parquetName = regexp.MustCompile(`(?i)\.parquet(:|$)`)
)

// reads makes cmd run work in a session.
func (a *app) reads(cmd *cobra.Command, work func(s *session, args []string) error) *cobra.Command {
	s := new(session)
	readingFlags(cmd, &s.options)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if s.options.Columns != nil && !slices.ContainsFunc(args, tableName.MatchString) {
			return usagef("--columns picks from a .csv, .tsv or .parquet table, and no input is one")
		}
		eng, err := a.open()
		if err != nil {
			return err
		}
		defer eng.Close()
		if a.maxMemory > 0 {
			// Garbage counts too. The slack keeps the collector from running all the time.
			const slack = 32 << 20
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(int64(a.maxMemory) + slack))
		}
		bar := a.newProgress(cmd.Name())
		defer bar.clear()
		defer s.close()
		s.Runner = batch.Runner{Engine: eng, MaxMemory: a.maxMemory, Progress: bar.update}
		if a.maxMemory/4 > 0 && slices.ContainsFunc(args, parquetName.MatchString) { // its cache of pages counts too
			defer parquet.LimitCache(0)
			s.MaxMemory -= parquet.LimitCache(a.maxMemory / 4)
		}
		return work(s, args)
	}
	return cmd
}

// transforms makes cmd save the chain that build returns to the file that -o names.
func (a *app) transforms(cmd *cobra.Command, build func(s *session, args []string) (*batch.Chain, error)) *cobra.Command {
	var output string
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write: .npy, .npz, .safetensors, .csv or .tsv")
	require(cmd, "output")
	return a.reads(cmd, func(s *session, args []string) error {
		if err := checkOutput(output); err != nil {
			return err
		}
		result, err := build(s, args)
		s.removeTemporary()
		if err != nil {
			return err
		}
		s.options.Durable = s.isInput(output) // a power cut must not take the only copy
		return interruptible(func(ctx context.Context) error { return s.Save(ctx, output, result, s.options) })
	})
}

// checkOutput fails before a pass over the data if the output's name or folder would fail after it.
func checkOutput(name string) error {
	w, err := tensorio.Create(name, tensorio.Header{DType: tadpole.Uint8, Shape: []int{0}}, tensorio.Options{})
	if err != nil {
		return err
	}
	return w.Close()
}

// open reads shards under the flags.
func (s *session) open(names ...string) (*batch.Chain, error) { return s.openWith(s.options, names...) }

// openOperand reads a second input, to which --columns does not apply.
func (s *session) openOperand(name string) (*batch.Chain, error) {
	opts := s.options
	opts.Columns = nil
	return s.openWith(opts, name)
}

func (s *session) openWith(opts tensorio.Options, names ...string) (*batch.Chain, error) {
	x, err := batch.Open(opts, names...)
	s.opened, s.inputs = append(s.opened, x), append(s.inputs, names...)
	return x, err
}

func (s *session) isInput(name string) bool {
	stat := func(name string) os.FileInfo {
		path, _ := tensorio.SplitName(name)
		info, _ := os.Stat(path) // nil is the same as no file
		return info
	}
	output := stat(name)
	for _, input := range s.inputs {
		if output != nil && os.SameFile(output, stat(input)) {
			return true
		}
	}
	return false
}

func (s *session) close() {
	for _, x := range s.opened {
		x.Close()
	}
	s.removeTemporary()
}

// removeTemporary is first tried while the file is still open, so that a kill leaves nothing behind.
func (s *session) removeTemporary() {
	if s.temporary != "" {
		os.Remove(s.temporary)
	}
}
