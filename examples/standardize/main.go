// Standardize fits features over shards, applies the saved fit to a file and to one request, and
// one-hot encodes the labels.
// Run it in examples/data.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
	"github.com/tadpole/tadpole/tensorio"
)

func main() {
	eng, err := tadpole.Open()
	if err == nil {
		defer eng.Close()
		err = standardize(context.Background(), batch.Runner{Engine: eng})
	}
	if err != nil {
		log.Fatal(err)
	}
}

func standardize(ctx context.Context, run batch.Runner) error {
	var files tensorio.Options
	train, err := batch.Open(files, "features-0.npy", "features-1.npy")
	if err != nil {
		return err
	}
	defer train.Close()
	stats, err := run.Summarize(ctx, train, tadpole.SummaryOptions{Axes: []int{0}, SkipNaN: true})
	if err != nil {
		return err
	}
	if err := stats.Save("fit.npz"); err != nil {
		return err
	}

	// Later, or in another program.
	fit, err := batch.LoadFit("fit.npz")
	if err != nil {
		return err
	}
	x, err := batch.Open(files, "new-features.npy")
	if err != nil {
		return err
	}
	defer x.Close()
	if err := run.Save(ctx, "scaled.npy", x.Apply(fit, tadpole.StandardizeOptions{}), files); err != nil {
		return err
	}

	labels, err := batch.Open(files, "labels.npy")
	if err != nil {
		return err
	}
	defer labels.Close()
	if err := run.Save(ctx, "targets.npy", labels.OneHot(10, tadpole.OneHotOptions{}), files); err != nil {
		return err
	}
	return serve(run.Engine, fit)
}

// serve standardizes one row in place. A service wraps its buffer once; Apply then allocates nothing.
func serve(eng *tadpole.Engine, fit *batch.Fit) error {
	request := []float32{0.5, 120, 77.7, -3, 1000, 0}
	row, err := tadpole.FromSlice(request)
	if err != nil {
		return err
	}
	if _, err := fit.Apply(eng, row, row, tadpole.StandardizeOptions{}); err != nil {
		return err
	}
	fmt.Println(request)
	return nil
}
