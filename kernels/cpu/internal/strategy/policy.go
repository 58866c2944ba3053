package strategy

import (
	"sync"
	"time"
)

// A Policy is how one device's calls come by their strategies.
type Policy struct {
	Loops  string    // the instruction set
	Knobs  Knobs     // that it obeys
	Pinned *Strategy // for every call, whatever its size, or nil
}

// Work describes a call's tasks.
type Work struct {
	// Calls of one Family and Form learn together, so they must take about the same time for each byte.
	Family string
	Form   uint64

	Knobs            Knobs // that the kernel obeys
	Traffic, Written int   // bytes read and written in all, and those written
	Tasks            int
	Goroutines       int
}

// KnobsFor returns the knobs that may be turned in a call that reads and writes so many bytes in all, and writes
// so many. A kernel need not plan for the others.
func (p *Policy) KnobsFor(traffic, written int) Knobs {
	rules := &Shared.Rules
	switch {
	case p.Pinned != nil:
		return p.Knobs
	case traffic < rules.TimedBytes:
		return 0
	case traffic < rules.StreamBytes || written < rules.StreamBytes/8:
		// The output may stay in the cache for whoever reads it next, and no timing here would show that gain.
		return p.Knobs &^ Stream
	default:
		return p.Knobs
	}
}

// Course returns the course of a call. It allocates only for the first call of its kind.
func (p *Policy) Course(w *Work) Course {
	knobs := w.Knobs & p.KnobsFor(w.Traffic, w.Written)
	switch {
	case knobs == 0 || w.Tasks == 0:
		return Course{}
	case p.Pinned != nil:
		return Course{fixed: p.Pinned.limit(knobs)}
	}
	l, taskBytes := Shared, max(w.Traffic/w.Tasks, 1)
	chooser := l.chooser(kind{p.Loops, w.Family, w.Form, knobs, w.Goroutines, w.Traffic >= l.Rules.StreamBytes})
	return Course{chooser: chooser, taskBytes: taskBytes, lapTasks: max(l.Rules.LapBytes/taskBytes, 1)}
}

// A Course hands out the strategies of one call. Its goroutines share it. The zero Course has the zero Strategy.
type Course struct {
	fixed   Strategy
	chooser *chooser // or nil

	taskBytes, lapTasks int
}

// Run has do take the tasks from <= i < to, a lap at a time, and times it.
func (c *Course) Run(from, to int, do func(s Strategy, from, to int)) {
	if c.chooser == nil {
		do(c.fixed, from, to)
		return
	}
	clock := c.chooser.rules.Clock
	for start := clock(); from < to; {
		tasks := to - from
		if tasks >= 2*c.lapTasks {
			tasks = c.lapTasks
		}
		s, turn := c.chooser.current()
		do(s, from, from+tasks)
		end := clock()
		c.chooser.report(turn, tasks*c.taskBytes, float64(end-start))
		from, start = from+tasks, end
	}
}

// Rules say which calls are timed, and how finely. Bytes are those read and written.
type Rules struct {
	Clock       func() time.Duration
	TimedBytes  int // the least that is worth timing
	StreamBytes int // the least that will not stay in the cache
	LapBytes    int
	HeatBytes   int
	HeatLaps    int // for each goroutine
	LongestRest int // of a strategy that has lost, in heats
}

// A Ledger is what calls have learned. The zero Ledger, given its Rules, has learned nothing.
type Ledger struct {
	Rules Rules

	mutex    sync.Mutex
	choosers map[kind]*chooser
}

// Shared serves all devices, since they have one memory. Only tests replace it.
var Shared = &Ledger{Rules: Rules{
	Clock:      func() time.Duration { return time.Since(epoch) },
	TimedBytes: 2 << 20, StreamBytes: 32 << 20, LapBytes: 1 << 20, HeatBytes: 8 << 20, HeatLaps: 3, LongestRest: 1024,
}}

var epoch = time.Now()

// A kind is calls that learn together.
type kind struct {
	loops, family string
	form          uint64
	knobs         Knobs
	goroutines    int
	large         bool
}

func (l *Ledger) chooser(k kind) *chooser {
	const most = 1024
	l.mutex.Lock()
	defer l.mutex.Unlock()
	c := l.choosers[k]
	if c == nil {
		if l.choosers == nil || len(l.choosers) >= most {
			l.choosers = map[kind]*chooser{}
		}
		c = newChooser(&l.Rules, k.knobs, k.goroutines)
		l.choosers[k] = c
	}
	return c
}
