package tadpolebeam

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/batch"
	"github.com/tadpole/tadpole/tensorio"
)

var byColumn = tadpole.SummaryOptions{Axes: []int{0}}

func TestSameAsOneMachine(t *testing.T) {
	for scheme, parts := range map[string]int{"": 7, "seek://": 7, "stream://": 4} {
		t.Run(scheme, func(t *testing.T) {
			in, out := shards(t, []int{37}, 1000, 0, 1, 213), t.TempDir()
			pack := tadpole.BitpackOptions{Predicate: tadpole.LE, BitOrder: tadpole.Little}
			scale := tadpole.StandardizeOptions{DType: tadpole.Float16}
			hot := tadpole.OneHotOptions{Axis: tadpole.At(1), Off: tadpole.Int(-1), DType: tadpole.Int8}
			check(t, runOnPrism(t, func(s beam.Scope) {
				parts, out := Read(s, ReadOptions{PartSize: 300 * 37 * 4}, scheme+in), scheme+out
				fit := Summarize(s, parts, byColumn)
				WriteStatistics(s, fit, out+"/fit.npz")
				Bitpack(s, parts, fit, out+"/bits.npy", pack)
				Quantize(s, parts, fit, out+"/codes.npz:codes", batch.SentenceTransformers)
				Standardize(s, parts, fit, out+"/scaled.safetensors", scale)
				OneHot(s, parts, fit, out+"/hot.npy", hot)
			}))
			if names := listing(out); len(names) != 1+4*parts || names[0] != fmt.Sprintf("bits-00000-of-%05d.npy", parts) {
				t.Fatalf("want a fit and 4 outputs of %d parts, got %v", parts, names)
			}
			x, stats := open(t, in), must(batch.LoadStatistics(out+"/fit.npz"))
			requireClose(t, stats, must(oneMachine().Summarize(t.Context(), x, byColumn)))
			requireSame(t, out+"/bits-*", x.Bitpack(stats.Mean(), pack))
			requireSame(t, out+"/codes-*.npz:codes", x.Quantize(stats.Mean(), batch.SentenceTransformers))
			requireSame(t, out+"/scaled-*", x.Apply(must(stats.Fit()), scale))
			requireSame(t, out+"/hot-*", x.OneHot(34, hot)) // the last shard reaches 20+3+6+4
		})
	}
}

func TestSavedFitOfChannels(t *testing.T) {
	in, out := shards(t, []int{9, 9}, 50, 0, 7), t.TempDir()
	x := open(t, in)
	stats := must(oneMachine().Summarize(t.Context(), x, tadpole.SummaryOptions{Axes: []int{0, 2}}))
	check(t, stats.Save(out+"/fit.npz"))
	check(t, runOnPrism(t, func(s beam.Scope) {
		fit := ReadStatistics(s, "stream://"+out+"/fit.npz")
		Bitpack(s, Read(s, ReadOptions{}, in), fit, out+"/bits.npy", tadpole.BitpackOptions{})
	}))
	requireSame(t, out+"/bits-*", x.Bitpack(must(stats.Mean().Reshape(9, 1)), tadpole.BitpackOptions{}))
}

func TestEveryFormat(t *testing.T) {
	data, out := must(filepath.Abs("../../tensorio/testdata"))+"/", t.TempDir()
	names := []string{"frame.csv", "frame.tsv", "frame.parquet", "vectors.fbin", "vectors.fvecs"}
	for _, file := range []string{"compressed.npz", "tensors.safetensors"} {
		for _, h := range must(tensorio.List(data+file, tensorio.Options{})) {
			if h.DType != 0 && len(h.Shape) > 0 {
				names = append(names, file+":"+h.Name)
				break
			}
		}
	}
	check(t, runOnPrism(t, func(s beam.Scope) {
		for i, name := range names {
			parts := Read(s, ReadOptions{}, "stream://"+data+name)
			beam.ParDo0(s, &saveFn{fmt.Sprintf("%s/%d.npy", out, i)}, beam.Reshuffle(s, Load(s, parts)))
		}
	}))
	for i, name := range names {
		requireSame(t, fmt.Sprintf("%s/%d-*", out, i), open(t, data+name))
	}
}

func TestLoadOfRows(t *testing.T) {
	in, out := shards(t, []int{5}, 100, 0, 3), t.TempDir()
	check(t, runOnPrism(t, func(s beam.Scope) {
		beam.ParDo0(s, &saveFn{out + "/x.npy"}, Load(s, Read(s, ReadOptions{PartSize: 700}, in)))
	}))
	requireSame(t, out+"/x-*-of-00005.npy", open(t, in))
}

type saveFn struct{ Output string }

func init() { beam.RegisterDoFn(&saveFn{}) }

func (f *saveFn) ProcessElement(p Part, x *tadpole.Tensor) error {
	return tensorio.Save(p.outputName(f.Output), x, tensorio.Options{})
}

func TestBadShardFailsTheJobByName(t *testing.T) {
	replace := func(dtype tadpole.DType, dims ...int) func(string) error {
		return func(name string) error {
			return tensorio.Save(name, must(tadpole.New(dtype, dims...)), tensorio.Options{})
		}
	}
	for name, c := range map[string]struct {
		scheme string
		spoil  func(string) error
		want   string
	}{
		"cut short": {"", func(name string) error { return os.Truncate(name, 200) }, "in-1.npy"},
		"not numpy": {"stream://", func(name string) error { return os.WriteFile(name, []byte("<html>"), 0o666) }, "in-1.npy"},
		"width":     {"", replace(tadpole.Float32, 3, 9), "must agree"},
		"dtype":     {"", replace(tadpole.Float64, 3, 8), "one dtype"},
		"missing":   {"", os.Remove, "no file matches"},
	} {
		t.Run(name, func(t *testing.T) {
			in, out := shards(t, []int{8}, 10, 20, 30), t.TempDir()
			check(t, c.spoil(strings.Replace(in, "*", "1", 1)))
			err := runOnPrism(t, func(s beam.Scope) {
				parts := Read(s, ReadOptions{}, c.scheme+strings.Replace(in, "*", "[02]", 1), c.scheme+strings.Replace(in, "*", "1", 1))
				Quantize(s, parts, Summarize(s, parts, byColumn), out+"/codes.npy", batch.Faiss)
			})
			if text := fmt.Sprint(err); !strings.Contains(text, "in-1.npy") || !strings.Contains(text, c.want) {
				t.Errorf("got %v, want in-1.npy and %q", err, c.want)
			}
			if names := listing(out); len(names) > 0 {
				t.Errorf("it wrote %v", names)
			}
		})
	}
}

func TestOptionsThatCannotWork(t *testing.T) {
	in := shards(t, []int{8}, 10)
	p, out := Part{Name: strings.Replace(in, "*", "0", 1), Count: 1}, t.TempDir()+"/x.npy"
	fitOf := func(pattern string) *batch.Statistics {
		return must(oneMachine().Summarize(t.Context(), open(t, pattern), tadpole.SummaryOptions{Axes: []int{0}, Stats: tadpole.Mean}))
	}
	_, rowsKept := (&summarizeFn{tadpole.SummaryOptions{Axes: []int{-1}}}).ProcessElement(t.Context(), p)
	_, noMax := (&oneHotFn{Output: out, On: "1", Off: "0"}).ProcessElement(t.Context(), p, fitOf(in))
	_, otherFit := (&bitpackFn{Output: out}).ProcessElement(t.Context(), p, fitOf(shards(t, []int{1}, 10)))
	for want, err := range map[string]error{"must include it": rowsKept, "needs a max": noMax, "does not suit": otherFit} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
