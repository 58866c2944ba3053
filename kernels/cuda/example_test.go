package cuda_test

import (
	"fmt"
	"log"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/kernels/cuda"
)

// The chain runs on a GPU where there is one, with one upload and one download, and on the CPU
// where there is none.
func ExampleDriver() {
	eng, err := tadpole.Open(tadpole.WithDriver(cuda.Driver()))
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	host, _ := tadpole.FromSlice([]float32{1, 8, 3, 6, 5, 4}, 3, 2)
	x, err := eng.To(host, "auto")
	if err != nil {
		log.Fatal(err)
	}
	defer x.Release()
	sum, err := eng.Summarize(nil, x, tadpole.SummaryOptions{Axes: []int{0}, Stats: tadpole.Mean})
	if err != nil {
		log.Fatal(err)
	}
	defer sum.Release()
	bits, err := eng.Bitpack(nil, x, sum.Mean(), tadpole.BitpackOptions{})
	if err != nil {
		log.Fatal(err)
	}
	codes, err := tadpole.Data[uint8](bits)
	fmt.Printf("%08b %v\n", codes, err)
	// Output: [01000000 00000000 10000000] <nil>
}
