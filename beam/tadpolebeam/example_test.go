package tadpolebeam_test

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/beam/tadpolebeam"
)

// Fit on the training set, and standardize both it and the test set.
func Example() {
	s := beam.NewPipeline().Root()
	train := tadpolebeam.Read(s, tadpolebeam.ReadOptions{}, "train/*.parquet:features")
	test := tadpolebeam.Read(s, tadpolebeam.ReadOptions{}, "test/*.parquet:features")

	fit := tadpolebeam.Summarize(s, train, tadpole.SummaryOptions{Axes: []int{0}})
	tadpolebeam.WriteStatistics(s, fit, "out/fit.npz")
	tadpolebeam.Standardize(s, train, fit, "out/train.npy", tadpole.StandardizeOptions{})
	tadpolebeam.Standardize(s, test, fit, "out/test.npy", tadpole.StandardizeOptions{})
}
