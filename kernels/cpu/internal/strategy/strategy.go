// Package strategy chooses how a call reads and writes memory. No way is the quickest on every processor, so large
// calls time their own tiles under a few, and keep to the one that wins. What they learn lasts as long as the process.
//
// A kernel must give the same result under every strategy, and be ready for another at the start of any task.
// The package imports nothing of ours.
package strategy

import (
	"fmt"
	"slices"
)

// A Strategy is one way to go through memory. The zero Strategy leaves everything to the processor.
type Strategy struct {
	Weave  bool // a goroutine takes turns among [Places] parts of its data
	Ahead  int  // how far ahead to prefetch in each place, in bytes, or 0. Plain stores are prefetched too.
	Stream bool // stores go past the cache
}

// Places is the number of places in a weave.
const Places = 4

// All is the strategies, in the order in which they are tried. Those that have won on some processor come first.
var All = []Strategy{
	{Ahead: 2 << 10, Stream: true},
	{Weave: true, Ahead: 1 << 10},
	{Weave: true, Ahead: 1 << 10, Stream: true},
	{Weave: true, Stream: true},
	{Stream: true},
	{Ahead: 2 << 10},
	{Ahead: 4 << 10, Stream: true},
	{Ahead: 4 << 10},
	{Weave: true},
	{},
}

// String returns the name by which a user pins the strategy, such as "four-1k-stream" or "one".
func (s Strategy) String() string {
	name := "one"
	if s.Weave {
		name = "four"
	}
	if s.Ahead > 0 {
		name += fmt.Sprintf("-%dk", s.Ahead>>10)
	}
	if s.Stream {
		name += "-stream"
	}
	return name
}

// Knobs are the parts of a strategy that a kernel or an instruction set obeys.
type Knobs uint8

// The knobs, which may be joined with |.
const (
	Weave Knobs = 1 << iota
	Prefetch
	Stream

	AllKnobs = Weave | Prefetch | Stream
)

// limit turns off all but some knobs.
func (s Strategy) limit(k Knobs) Strategy {
	if k&Prefetch == 0 {
		s.Ahead = 0
	}
	s.Weave, s.Stream = s.Weave && k&Weave != 0, s.Stream && k&Stream != 0
	return s
}

// candidates returns the strategies that differ in some knobs.
func candidates(k Knobs) (list []Strategy) {
	for _, s := range All {
		if s = s.limit(k); !slices.Contains(list, s) {
			list = append(list, s)
		}
	}
	return list
}
