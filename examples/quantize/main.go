// Quantize turns shards of embeddings into binary codes, split at each dimension's mean.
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
		err = quantize(context.Background(), batch.Runner{Engine: eng})
	}
	if err != nil {
		log.Fatal(err)
	}
}

func quantize(ctx context.Context, run batch.Runner) error {
	var files tensorio.Options
	x, err := batch.Open(files, "embeddings-0.npy", "embeddings-1.npy")
	if err != nil {
		return err
	}
	defer x.Close()

	stats, err := run.Summarize(ctx, x, tadpole.SummaryOptions{Axes: []int{0}, Stats: tadpole.Mean})
	if err != nil {
		return err
	}
	return run.Save(ctx, "codes.npy", x.Bitpack(stats.Mean(), tadpole.BitpackOptions{}), files)
}
