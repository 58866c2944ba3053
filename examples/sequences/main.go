// Sequences makes the mask of a padded batch, and reverses each of its sequences.
// Run it in examples/data.
package main

import (
	"context"
	"log"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
	"github.com/tadpole/tadpole/tensorio"
)

func main() {
	eng, err := tadpole.Open()
	if err == nil {
		defer eng.Close()
		err = sequences(context.Background(), batch.Runner{Engine: eng})
	}
	if err != nil {
		log.Fatal(err)
	}
}

func sequences(ctx context.Context, run batch.Runner) error {
	var files tensorio.Options
	tokens, err := batch.Open(files, "tokens.npy")
	if err != nil {
		return err
	}
	defer tokens.Close()
	lengths, err := batch.Open(files, "lengths.npy")
	if err != nil {
		return err
	}
	defer lengths.Close()

	indices := make([]int, tokens.Header().Shape[1])
	for i := range indices {
		indices[i] = i
	}
	steps, err := tadpole.FromSlice(indices, 1, len(indices))
	if err != nil {
		return err
	}
	mask := batch.From(steps).Compare(tadpole.LT, lengths, tadpole.CompareOptions{Axis: tadpole.At(0)})
	if err := run.Save(ctx, "mask.npy", mask, files); err != nil {
		return err
	}
	return run.Save(ctx, "reversed.npy", tokens.ReverseSequence(lengths, tadpole.SequenceOptions{}), files)
}
