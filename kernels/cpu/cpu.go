// Package cpu is the CPU device.
package cpu

import (
	"cmp"
	"math"
	"runtime"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/internal/number"
	"github.com/tadpole/tadpole/shape"
)

// A Device runs operations on the host.
type Device struct{ workers int }

// InstructionSets lists the instruction sets that this machine can run, from the plainest to the best.
func InstructionSets() []string { return []string{"portable"} }

// New returns a device that uses at most the given instruction set and number of goroutines.
func New(instructionSet string, workers int) (*Device, error) {
	return &Device{cmp.Or(workers, runtime.GOMAXPROCS(0))}, nil
}

// Workers returns the most goroutines that one call uses.
func (d *Device) Workers() int { return d.workers }

// Info describes the device.
func (d *Device) Info() device.Info {
	return device.Info{Name: "cpu", Available: true, Detail: "portable"}
}

// Supports returns nil: the CPU runs everything.
func (d *Device) Supports(*device.Op) error { return nil }

// Close does nothing.
func (d *Device) Close() error { return nil }

// Run runs op one element at a time.
func (d *Device) Run(op *device.Op) error {
	out := &op.Args[0]
	if op.Kind == device.Copy && op.Alias(1) == device.Mirror {
		c := *op
		c.Args[1].Host = append([]byte(nil), c.Args[1].Host...)
		return d.Run(&c)
	}
	var at shape.Cursor
	load := func(i, j int) number.Number {
		a := &op.Args[i]
		if a.Immediate {
			return number.Number{DType: a.DType, Bits: a.Value}
		}
		return number.Load(a.DType, a.Host, at.Offset[i]+j*a.Core.Stride)
	}
	store := func(j int, bits uint64) {
		number.Number{DType: out.DType, Bits: bits}.Store(out.Host, at.Offset[0]+j*out.Core.Stride)
	}
	test := func(j int) uint64 {
		if op.Predicate.Holds(number.Order(load(1, j), load(2, j))) {
			return 1
		}
		return 0
	}
	flip := 7 * (1 - int(op.BitOrder))
	loop := &op.Loop
	var r shape.Reduction
	if op.Kind == device.Summarize {
		r.Plan(loop, device.CountOut, 1)
		loop = &r.Kept
	}
	at.Offset = loop.Offset
	for range loop.Len() {
		switch op.Kind {
		case device.Copy:
			x := load(1, 0)
			if x.DType != out.DType {
				x = x.Cast(out.DType)
			}
			store(0, x.Bits)
		case device.Compare:
			store(0, test(0))
		case device.Bitpack:
			for b := range out.Core.Len {
				var bits uint64
				for j := 8 * b; j < min(8*b+8, op.Args[1].Core.Len); j++ {
					bits |= test(j) << (j%8 ^ flip)
				}
				store(b, bits)
			}
		case device.Unpack:
			for j := range out.Core.Len {
				store(j, load(1, j/8).Bits>>(j%8^flip)&1)
			}
		case device.ReverseSequence:
			n := int(load(2, 0).Bits)
			for j := range out.Core.Len {
				if j < n {
					store(j, load(1, n-1-j).Bits)
				} else {
					store(j, load(1, j).Bits)
				}
			}
		case device.OneHot:
			class := int(load(1, 0).Cast(shape.Int64).Bits)
			if class < 0 && op.Hot.WrapNegative {
				class += op.Hot.Depth
			}
			for j := range out.Core.Len {
				store(j, op.Hot.Off)
				if class == op.Hot.First+j && !math.IsNaN(load(1, 0).Float64()) {
					store(j, op.Hot.On)
				}
			}
		case device.Standardize:
			store(0, number.Float((load(1, 0).Float64()-load(2, 0).Float64())/cmp.Or(load(3, 0).Float64(), 1)).Cast(out.DType).Bits)
		case device.Summarize:
			var m device.Moments
			in := shape.Cursor{Offset: at.Offset}
			for range r.Reduced.Len() {
				v := number.Load(op.Args[1].DType, op.Args[1].Host, in.Offset[1]).Float64()
				if v == v || !op.Summary.SkipNaN {
					m.Merge(&device.Moments{N: 1, Mean: v, M2: v - v, M3: v - v, M4: v - v, Min: v, Max: v})
				}
				in.Next(&r.Reduced)
			}
			op.StoreSummary(&at.Offset, &m)
		}
		at.Next(loop)
	}
	return nil
}
