package main

import (
	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
)

func (a *app) reverseCommand() *cobra.Command {
	var axes []int
	cmd := &cobra.Command{
		Use:     "reverse IN... -o OUT --axes AXES",
		Short:   "Flip axes",
		Example: "  tadpole reverse images-nhwc.npy --axes 2 -o flipped.npy",
		Args:    files(1, 0),
	}
	cmd.Flags().Var(axesValue(&axes), "axes", "the axes to flip, such as 0,2")
	require(cmd, "axes")
	return a.transforms(cmd, func(s *session, args []string) (*batch.Chain, error) {
		x, err := s.open(args...)
		return x.Reverse(axes...), err
	})
}

func (a *app) reverseSequenceCommand() *cobra.Command {
	var (
		opts    tadpole.SequenceOptions
		lengths string
	)
	cmd := &cobra.Command{
		Use:     "reverse-sequence IN... -o OUT --lengths FILE",
		Short:   "Reverse each sequence of a padded batch, and leave its padding",
		Example: "  tadpole reverse-sequence tokens.npy --lengths lengths.npy -o reversed.npy",
		Args:    files(1, 0),
	}
	cmd.Flags().StringVar(&lengths, "lengths", "", "a `FILE` of integers: the steps to reverse in each entry")
	cmd.Flags().Var(value(&opts.SeqAxis, "N", parseAxis), "seq-axis", "the axis of the steps (default 1)")
	cmd.Flags().Var(value(&opts.BatchAxis, "N", parseAxis), "batch-axis", "the axis of the entries (default 0)")
	require(cmd, "lengths")
	return a.transforms(cmd, func(s *session, args []string) (*batch.Chain, error) {
		x, err := s.open(args...)
		if err != nil {
			return nil, err
		}
		steps, err := s.openOperand(lengths)
		return x.ReverseSequence(steps, opts), err
	})
}
