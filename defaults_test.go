package tadpole_test

import (
	"testing"

	"github.com/tadpole/tadpole"
)

// The parity suite spells out every option. These are the rules for what is left out.

func TestDTypeFollowsTheDestination(t *testing.T) {
	eng, x := open(t), tensor([]int8{1, 0})
	wantValues[int8](t, must(eng.Cast(nil, x, 0)), []int{2}, 1, 0)
	wantValues(t, must(eng.Cast(zeros(tadpole.Bool, 2), x, 0)), []int{2}, true, false)
	wantValues[float32](t, must(eng.OneHot(nil, x, 2, tadpole.OneHotOptions{})), []int{2, 2}, 0, 1, 1, 0)
	wantValues(t, must(eng.OneHot(zeros(tadpole.Bool, 2, 1), x, 1, tadpole.OneHotOptions{})), []int{2, 1}, false, true)
	wantValues[float32](t, must(eng.Standardize(nil, x, x, tadpole.Scalar{}, tadpole.StandardizeOptions{})), []int{2}, 0, 0)
	wantValues(t, must(eng.Standardize(arange(2), x, tadpole.Int(1), tadpole.Int(2), tadpole.StandardizeOptions{})), []int{2}, 0, -0.5)
}

func TestZeroIsNotUnset(t *testing.T) {
	opts := tadpole.OneHotOptions{Axis: tadpole.At(0), On: tadpole.Int(0), Off: tadpole.Int(1)}
	wantValues[float32](t, must(open(t).OneHot(nil, tensor([]int{0, 0, 1}), 2, opts)), []int{2, 3}, 0, 0, 1, 1, 1, 0)
}

func TestBitpackDefaults(t *testing.T) {
	eng := open(t)
	wantValues[uint8](t, must(eng.Bitpack(nil, tensor([]int{1, 0, -1}), nil, tadpole.BitpackOptions{})), []int{1}, 0x80)
	bools := must(eng.Bitpack(nil, tensor([]bool{false, true}), arange(9), tadpole.BitpackOptions{Predicate: tadpole.LT}))
	wantValues[uint8](t, bools, []int{1}, 0x40)
}

func TestOneSequenceIgnoresTheAxes(t *testing.T) {
	opts := tadpole.SequenceOptions{SeqAxis: tadpole.At(5), BatchAxis: tadpole.At(5)}
	length := must(tensor([]uint8{3}).Reshape())
	wantValues(t, must(open(t).ReverseSequence(nil, arange(4), length, opts)), []int{4}, 2.0, 1, 0, 3)
}

func TestCompareAxisFromTheEnd(t *testing.T) {
	got := must(open(t).Compare(nil, arange(1, 2, 2), tadpole.GT, tensor([]int{0, 3}), tadpole.CompareOptions{Axis: tadpole.At(-2)}))
	wantValues(t, got, []int{1, 2, 2}, false, true, false, false)
}

func TestStandardizeBroadcastsX(t *testing.T) {
	got := must(open(t).Standardize(nil, arange(2), arange(2, 1), tensor([]int{1, 2}, 2, 1, 1), tadpole.StandardizeOptions{}))
	wantValues[float32](t, got, []int{2, 2, 2}, 0, 1, -1, 0, 0, 0.5, -0.5, 0)
}

func TestVastEmptyTensorsCostNothing(t *testing.T) {
	eng, x := open(t), zeros(tadpole.Uint8, 1<<50, 0)
	lengths := must(tensor([]int{0}).BroadcastTo(1 << 50))
	wantValues[uint8](t, must(eng.ReverseSequence(nil, x, lengths, tadpole.SequenceOptions{})), x.Shape())
	wantValues[uint8](t, must(eng.Bitpack(nil, x, nil, tadpole.BitpackOptions{})), x.Shape())
	wantValues[int64](t, must(eng.Summarize(nil, x, tadpole.SummaryOptions{})).Count(), nil, 0)
}
