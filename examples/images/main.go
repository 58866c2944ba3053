// Images turns uint8 NHWC images into flipped, standardized float32 NCHW ones.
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
		err = images(context.Background(), batch.Runner{Engine: eng})
	}
	if err != nil {
		log.Fatal(err)
	}
}

func images(ctx context.Context, run batch.Runner) error {
	var files tensorio.Options
	x, err := batch.Open(files, "images.npy")
	if err != nil {
		return err
	}
	defer x.Close()

	channels, err := run.Summarize(ctx, x, tadpole.SummaryOptions{Axes: []int{0, 1, 2}, Stats: tadpole.Mean | tadpole.Std})
	if err != nil {
		return err
	}
	nchw := tadpole.StandardizeOptions{Transpose: []int{0, 3, 1, 2}}
	return run.Save(ctx, "nchw.npy", x.Reverse(2).Standardize(channels.Mean(), channels.Std(), nchw), files)
}
