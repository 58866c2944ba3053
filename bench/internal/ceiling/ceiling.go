// Package ceiling measures how long the CPU needs just to move a workload's bytes: to read each
// input once and write each output once, by the fastest of several means. It imports nothing of ours,
// so a slow kernel cannot lower it.
package ceiling

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	line = 64
	// A unit is what one turn of a loop reads or writes. What is left of a buffer after its whole
	// units is not moved, which errs on the strict side.
	unit = 4 * line
	// pieceSize is the most that one call of a loop moves. It is no power of two, so that a piece's
	// streams fall on different cache sets.
	pieceSize = 8191 * unit
)

// A strategy is one way to move bytes. No single one wins on every machine, size and mix.
type strategy struct {
	readStreams, writeStreams int  // 1 or 4 places of a piece at a time
	prefetch                  int  // bytes ahead of each read, or 0
	streaming                 bool // stores bypass the cache
	portable                  bool // Go's own copy and clear, which may use string instructions
}

// A piece is a stretch of an input, and as large a share of an output.
type piece struct{ src, dst []byte }

// A Mover moves the bytes of one workload.
type Mover struct {
	threads  int
	pieces   []piece
	fill     *fill
	strategy strategy
}

// A Tuner makes Movers, and remembers the best strategy for each kind of traffic.
type Tuner struct {
	Threads int
	best    map[traffic]strategy
}

// traffic is a workload's bytes, rounded so that like workloads share one search.
type traffic struct {
	readLog, writeLog, zeroLines int
	inPlace                      bool // a store finds its line in the cache
}

// Mover returns the fastest mover for these buffers. Those in writes hold the workload's result,
// which it overwrites.
func (t *Tuner) Mover(reads, writes [][]byte) *Mover {
	reads, read := trim(reads)
	writes, written := trim(writes)
	zeros, inPlace := zeroLines(writes), read > 0 && written > 0 && &reads[0][0] == &writes[0][0]
	m := &Mover{threads: t.Threads, fill: newFill(zeros), pieces: cut(reads, writes, read, written, t.Threads)}
	total := read + written
	size := func(n int) int { return int(math.Round(math.Log2(float64(max(n, total/32, 1))))) }
	kind := traffic{size(read), size(written), zeros, inPlace}
	best, ok := t.best[kind]
	if !ok {
		if t.best == nil {
			t.best = map[traffic]strategy{}
		}
		best = m.search(strategies(read > total/32, written > total/32), max(1, (16<<20)/max(total, unit)))
		t.best[kind] = best
	}
	m.strategy = best
	return m
}

// search plays a knockout: the slowest third drops out after each round.
func (m *Mover) search(left []strategy, calls int) strategy {
	score := map[strategy]float64{}
	for len(left) > 1 {
		for _, m.strategy = range left {
			score[m.strategy] += 1 / m.Time(calls).Seconds() // a sum of speeds forgives a hiccup
		}
		slices.SortStableFunc(left, func(a, b strategy) int { return cmp.Compare(score[b], score[a]) })
		left = left[:(2*len(left)+1)/3]
	}
	return left[0]
}

// Time returns how long it takes to move the bytes so many times. The clock starts when all threads
// are awake: the cost of waking them is the workload's own.
func (m *Mover) Time(calls int) time.Duration {
	var (
		awake, claimed atomic.Int64
		running        sync.WaitGroup
		starts         = make([]time.Time, m.threads)
		ends           = make([]time.Time, m.threads)
	)
	work := func(thread int) {
		for awake.Add(1); awake.Load() < int64(m.threads); {
			runtime.Gosched()
		}
		starts[thread] = time.Now()
		if calls == 1 { // a thread that is held up leaves its pieces to the others
			for i := int(claimed.Add(1)); i <= len(m.pieces); i = int(claimed.Add(1)) {
				m.strategy.move(m.pieces[i-1], m.fill)
			}
		} else { // each thread keeps to its own pieces, which stay in its cache
			own := m.pieces[thread*len(m.pieces)/m.threads : (thread+1)*len(m.pieces)/m.threads]
			for range calls {
				for _, p := range own {
					m.strategy.move(p, m.fill)
				}
			}
		}
		ends[thread] = time.Now()
	}
	for thread := 1; thread < m.threads; thread++ {
		running.Go(func() { work(thread) })
	}
	work(0)
	running.Wait()
	return max(1, slices.MaxFunc(ends, time.Time.Compare).Sub(slices.MinFunc(starts, time.Time.Compare)))
}

// trim cuts each buffer down to whole units that start on a cache line, and adds up their sizes.
func trim(buffers [][]byte) (trimmed [][]byte, total int) {
	for _, b := range buffers {
		b = b[min(len(b), int(-uintptr(unsafe.Pointer(unsafe.SliceData(b)))%line)):]
		if b = b[:len(b)/unit*unit]; len(b) > 0 {
			trimmed, total = append(trimmed, b), total+len(b)
		}
	}
	return trimmed, total
}

// cut deals the buffers into pieces, each with the same mix of reading and writing.
func cut(reads, writes [][]byte, read, written, threads int) (pieces []piece) {
	n := ((read+written)/pieceSize/threads + 1) * threads
	share := func(total, i int) int {
		units := int64(total / unit)
		return int(units*int64(i+1)/int64(n)-units*int64(i)/int64(n)) * unit
	}
	for i := range n {
		toRead, toWrite := share(read, i), share(written, i)
		for toRead+toWrite > 0 {
			p := piece{take(&reads, toRead), take(&writes, toWrite)}
			pieces, toRead, toWrite = append(pieces, p), toRead-len(p.src), toWrite-len(p.dst)
		}
	}
	return pieces
}

// take removes up to n bytes from the first of the buffers.
func take(buffers *[][]byte, n int) []byte {
	if n == 0 {
		return nil
	}
	first := &(*buffers)[0]
	taken := (*first)[:min(n, len(*first))]
	if *first = (*first)[len(taken):]; len(*first) == 0 {
		*buffers = (*buffers)[1:]
	}
	return taken
}

// movePortably uses the standard library's vector loops.
func movePortably(p piece, f *fill) {
	n := 0
	if unsafe.SliceData(p.dst) != unsafe.SliceData(p.src) { // a copy in place would move nothing
		n = copy(p.dst, p.src)
	}
	var sum byte
	for i := n; i < len(p.src); i += unit { // one byte brings in its whole line
		b := p.src[i : i+unit]
		sum += b[0] + b[line] + b[2*line] + b[3*line]
	}
	runtime.KeepAlive(sum)
	f.write(p.dst[n:])
}
