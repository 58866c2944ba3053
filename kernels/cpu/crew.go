package cpu

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
)

const (
	// sharesPerWorker evens out workers that start late or run slowly. Claiming a share is the only
	// write that they have in common.
	sharesPerWorker = 32

	// Waking a thread takes about as long as a brief job does. So the helpers of one linger a moment in
	// case another follows, and its caller never waits for a helper that has not arrived.
	briefBytes   = 8 << 20
	linger       = 50 * time.Microsecond
	maxLingerers = 7
)

// A crew is the goroutines that work on one job.
type crew struct {
	workers       int
	body          func(w *worker, from, to int)
	tasks, shares int
	help          func() // job.helpOut, bound once: a go statement with arguments would allocate
	helpers       sync.WaitGroup
	fault         atomic.Pointer[error]

	_                [simd.Line]byte
	claimed, fromEnd atomic.Int64 // shares taken by all, and by the helpers
	seats, seated    atomic.Int64 // room for lingerers, and those that may still be at work
	// Each lingerer at work holds the bench for reading. A wait group would be fatal across the edge of
	// a user's testing/synctest bubble, which lingerers come and go over.
	bench sync.RWMutex
	_     [simd.Line]byte
}

var (
	offered   atomic.Pointer[job] // the latest brief job, which may be over
	lingerers atomic.Int64        // started, and not at work
)

// parallel runs body over the tasks 0 <= i < tasks, in ranges, and waits. The caller is one of the
// workers, and for little traffic the only one.
func (j *job) parallel(tasks, traffic int, body func(w *worker, from, to int)) {
	helpers := min(j.workers, tasks, traffic/workerBytes) - 1
	j.body, j.tasks, j.shares = body, tasks, 1
	j.claimed.Store(0)
	if helpers < 1 {
		j.work(false)
		return
	}
	j.shares = min(tasks, (helpers+1)*sharesPerWorker, 2*traffic/workerBytes)
	j.fromEnd.Store(0)
	if traffic < briefBytes {
		j.shareWithLingerers(min(helpers, maxLingerers))
		return
	}
	j.helpers.Add(helpers)
	for range helpers {
		go j.help()
	}
	j.work(false)
	j.helpers.Wait()
}

func (j *job) helpOut() {
	defer j.helpers.Done()
	j.work(true)
}

func (j *job) shareWithLingerers(seats int) {
	j.seated.Store(int64(seats))
	j.seats.Store(int64(seats))
	offered.Store(j)
	for missing := int64(seats) - lingerers.Load(); missing > 0; missing-- {
		lingerers.Add(1)
		go lingerOn()
	}
	j.work(false)
	if j.seated.Add(-j.seats.Swap(0)) > 0 && !spin(func() bool { return j.seated.Load() == 0 }) {
		j.bench.Lock()
		defer j.bench.Unlock()
	}
}

// lingerOn helps with brief jobs while they keep coming. A seat can only be taken while its
// job is under way, so it does no harm that the offer may be stale.
func lingerOn() {
	var j *job
	takeSeat := func() bool {
		j = offered.Load()
		seats := j.seats.Load()
		if seats == 0 || !j.bench.TryRLock() {
			return false
		}
		taken := j.seats.CompareAndSwap(seats, seats-1)
		if !taken {
			j.bench.RUnlock()
		}
		return taken
	}
	const mostJobs = 256 // a bubble waits for its goroutines, which calls from outside must not keep forever
	for served := 0; served < mostJobs && spin(takeSeat); served++ {
		lingerers.Add(-1)
		j.work(true)
		lingerers.Add(1)
		j.seated.Add(-1)
		j.bench.RUnlock()
	}
	lingerers.Add(-1)
}

// spin polls for a moment, and reports whether done came true. It gives way to any other goroutine.
func spin(done func() bool) bool {
	for start := time.Now(); ; runtime.Gosched() {
		for range 500 {
			if done() {
				return true
			}
		}
		// A clock that stands still, as in a bubble, or that is too coarse, cannot time a moment.
		if elapsed := time.Since(start); elapsed == 0 || elapsed >= linger {
			return false
		}
	}
}

// work claims shares until there are none left. The caller takes them from the start and the helpers
// from the end, so that over repeated calls each core meets the data that its cache holds.
func (j *job) work(helper bool) {
	w := newWorker(j)
	defer w.finish()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer j.catchFault()
	for share := 0; j.fault.Load() == nil && j.claimed.Add(1) <= int64(j.shares); share++ {
		if helper {
			share = j.shares - int(j.fromEnd.Add(1))
		}
		j.body(w, portion(j.tasks, share, j.shares), portion(j.tasks, share+1, j.shares))
	}
}
