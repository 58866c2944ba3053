package tadpolebeam

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
)

func roundTrip[T any](t *testing.T, value T) T {
	var wire bytes.Buffer
	check(t, beam.NewElementEncoder(reflect.TypeFor[T]()).Encode(value, &wire))
	return must(beam.NewElementDecoder(reflect.TypeFor[T]()).Decode(&wire)).(T)
}

func requireEqual(t *testing.T, got, want *tadpole.Tensor) {
	t.Helper()
	dense := must(must(engine()).Cast(nil, want, 0))
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) || !bytes.Equal(must(got.Bytes()), must(dense.Bytes())) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTensorCoder(t *testing.T) {
	values := must(tadpole.FromSlice([]int32{0, 1, 2, 3, 4, 5}, 2, 3))
	for dtype := tadpole.DType(1); dtype.Valid(); dtype++ {
		x := must(must(engine()).Cast(nil, values, dtype))
		for _, view := range []*tadpole.Tensor{x, must(x.Transpose()), must(x.Slice(0, 1, 1)), must(tadpole.New(dtype))} {
			requireEqual(t, roundTrip(t, view), view)
		}
	}
}

func TestSummaryCoder(t *testing.T) {
	x := must(tadpole.FromSlice([]float64{0.1, 1, 2.7, 3, 4, 1e9}, 3, 2))
	want := must(must(engine()).Summarize(nil, x, tadpole.SummaryOptions{Axes: []int{0}, DDOF: 1, KeepDims: true, DType: tadpole.Float32}))
	stats := roundTrip(t, &batch.Statistics{Summary: want, Columns: []string{"a", "b"}})
	for _, got := range []*tadpole.Summary{roundTrip(t, want), stats.Summary} {
		requireEqual(t, got.Moments(), want.Moments())
		requireEqual(t, got.Variance(), want.Variance())
		if !reflect.DeepEqual(got.Options(), want.Options()) {
			t.Errorf("got %+v, want %+v", got.Options(), want.Options())
		}
	}
	if !slices.Equal(stats.Columns, []string{"a", "b"}) {
		t.Errorf("the columns are %v", stats.Columns)
	}
	if roundTrip(t, new(tadpole.Summary)).Count() != nil {
		t.Error("the zero summary did not stay empty")
	}
}
