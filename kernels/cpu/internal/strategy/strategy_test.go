package strategy

import (
	"math/rand/v2"
	"testing"
	"time"
)

const (
	mib       = 1 << 20
	taskBytes = 64 << 10
)

// A machine runs calls by a fake clock, in the time that its cost says.
type machine struct {
	policy Policy
	now    time.Duration
	done   int                      // bytes, so far
	cost   func(s Strategy) float64 // of a byte, in nanoseconds
}

func newMachine(t *testing.T, cost func(s Strategy) float64) *machine {
	m, shared := &machine{policy: Policy{Knobs: AllKnobs}, cost: cost}, Shared
	Shared = &Ledger{Rules: shared.Rules}
	Shared.Rules.Clock = func() time.Duration { return m.now }
	t.Cleanup(func() { Shared = shared })
	return m
}

// run makes calls of a size until they add up to total, and returns each strategy's share of the bytes.
func (m *machine) run(family string, size, total int) map[Strategy]float64 {
	shares := map[Strategy]float64{}
	work := Work{Family: family, Knobs: AllKnobs, Traffic: size, Written: size / 2, Tasks: size / taskBytes, Goroutines: 1}
	for range total / size {
		course := m.policy.Course(&work)
		course.Run(0, work.Tasks, func(s Strategy, from, to int) {
			bytes := (to - from) * taskBytes
			m.now, m.done = m.now+time.Duration(m.cost(s)*float64(bytes)), m.done+bytes
			shares[s] += float64(bytes) / float64(total)
		})
	}
	return shares
}

// favouring returns costs under which all but one strategy are slower by a factor.
func favouring(best Strategy, factor float64) func(Strategy) float64 {
	return func(s Strategy) float64 {
		if s == best {
			return 1
		}
		return factor
	}
}

func expectMostly(t *testing.T, shares map[Strategy]float64, want Strategy, least float64) {
	t.Helper()
	if shares[want] < least {
		t.Errorf("%v had %.2f of the work, want %.2f or more: %v", want, shares[want], least, shares)
	}
}

func TestEveryStrategyWinsWhereItIsQuickest(t *testing.T) {
	for _, best := range All {
		m := newMachine(t, favouring(best, 1.05))
		m.run("copy", 256*mib, 1024*mib)
		expectMostly(t, m.run("copy", 256*mib, 1024*mib), best, 0.6)
		m.run("copy", 256*mib, 8192*mib)
		expectMostly(t, m.run("copy", 256*mib, 8192*mib), best, 0.93)
	}
}

func TestOneCallLearnsFromItsOwnTiles(t *testing.T) {
	m := newMachine(t, favouring(All[1], 2))
	expectMostly(t, m.run("copy", 2048*mib, 2048*mib), All[1], 0.7)
}

func TestChunksLearnTogetherAndNeverStream(t *testing.T) {
	best := Strategy{Weave: true}
	m := newMachine(t, favouring(best, 1.2))
	shares := m.run("copy", 4*mib, 2048*mib)
	expectMostly(t, shares, best, 0.8)
	for s := range shares {
		if s.Stream {
			t.Errorf("a chunk ran under %v", s)
		}
	}
}

func TestFamiliesChooseApart(t *testing.T) {
	m := newMachine(t, nil)
	for round := range 40 {
		for family, best := range map[string]Strategy{"pack": {Stream: true}, "paint": {Ahead: 2 << 10}} {
			m.cost = favouring(best, 1.3)
			if shares := m.run(family, 256*mib, 256*mib); round > 30 {
				expectMostly(t, shares, best, 0.9)
			}
		}
	}
}

func TestABadChoiceDoesNotLast(t *testing.T) {
	m := newMachine(t, favouring(All[1], 1.5))
	m.run("copy", 256*mib, 65536*mib)
	m.cost = favouring(All[0], 1.5)
	m.run("copy", 256*mib, 8192*mib)
	expectMostly(t, m.run("copy", 256*mib, 8192*mib), All[0], 0.95)
}

// The neighbour halves the memory's speed for long spells, a tenth of the laps are interrupted, and all jitter.
func TestNoiseHardlySwaysTheChoice(t *testing.T) {
	random, quiet := rand.New(rand.NewPCG(1, 2)), favouring(All[4], 1.15)
	m := newMachine(t, nil)
	m.cost = func(s Strategy) float64 {
		cost := quiet(s) * float64(1+m.done/(700*mib)%2) * (1 + random.Float64()/5)
		if random.IntN(10) == 0 {
			cost *= 30
		}
		return cost
	}
	expectMostly(t, m.run("copy", 256*mib, 65536*mib), All[4], 0.9)
}

// Plain stores seem the quicker until they have filled the cache.
func TestStoresThatPutOffTheirWritingDoNotWin(t *testing.T) {
	m, streamedAt := newMachine(t, nil), 0
	m.cost = func(s Strategy) float64 {
		switch {
		case s.Stream:
			streamedAt = m.done
			return 1
		case m.done-streamedAt < 32*mib:
			return 0.8
		default:
			return 2
		}
	}
	if m.run("paint", 256*mib, 16384*mib); float64(m.now) > 1.03*float64(m.done) {
		t.Errorf("a byte took %.2f ns, where streaming takes 1", float64(m.now)/float64(m.done))
	}
}

func TestTheWrongStoresCostAShortJobLittle(t *testing.T) {
	for _, stream := range []bool{true, false} {
		m := newMachine(t, func(s Strategy) float64 {
			if s.Stream == stream {
				return 1
			}
			return 2
		})
		if m.run("paint", 256*mib, 2048*mib); float64(m.now) > 1.06*float64(m.done) {
			t.Errorf("a byte took %.2f ns, where the right stores take 1", float64(m.now)/float64(m.done))
		}
	}
}

func TestStreamingWinsThoughItFirstPaysForPlainStores(t *testing.T) {
	m, lastPlain := newMachine(t, favouring(Strategy{}, 1.1)), 0
	m.run("copy", 256*mib, 8192*mib)
	m.cost = func(s Strategy) float64 {
		switch {
		case !s.Stream:
			lastPlain = m.done
			return 1
		case m.done-lastPlain <= 9*mib:
			return 1.3
		}
		return 0.7
	}
	m.run("copy", 256*mib, 65536*mib)
	for s, share := range m.run("copy", 256*mib, 65536*mib) {
		if !s.Stream && share > 0.05 {
			t.Errorf("%v had %.2f of the work, though streaming is quicker", s, share)
		}
	}
}

func TestAClockThatStandsStillChangesNothing(t *testing.T) {
	m := newMachine(t, func(Strategy) float64 { return 0 })
	expectMostly(t, m.run("copy", 256*mib, 16384*mib), All[0], 1)
}

func TestSmallAndPinnedCallsAreNotTimed(t *testing.T) {
	m := newMachine(t, favouring(All[0], 2))
	Shared.Rules.Clock = nil
	expectMostly(t, m.run("copy", mib, 16*mib), Strategy{}, 1)
	m.policy = Policy{Knobs: Weave | Stream, Pinned: &Strategy{Weave: true, Ahead: 1 << 10, Stream: true}}
	for _, size := range []int{mib, 256 * mib} {
		expectMostly(t, m.run("copy", size, 256*mib), Strategy{Weave: true, Stream: true}, 1)
	}
}

func TestLapsCoverTheirTasksAndAllocateNothing(t *testing.T) {
	policy := Policy{Knobs: AllKnobs}
	work := Work{Family: "copy", Knobs: AllKnobs, Traffic: 256 * mib, Written: 128 * mib, Tasks: 1009, Goroutines: 2}
	allocations := testing.AllocsPerRun(50, func() {
		course, next := policy.Course(&work), 7
		course.Run(7, work.Tasks, func(_ Strategy, from, to int) {
			if from != next || to <= from {
				t.Fatalf("tasks %d to %d came after %d", from, to, next)
			}
			next = to
		})
		if next != work.Tasks {
			t.Fatalf("the laps ended at task %d", next)
		}
	})
	if allocations != 0 {
		t.Errorf("a call made %v allocations", allocations)
	}
}
