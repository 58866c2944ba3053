package strategy

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// A chooser finds the quickest strategy for one kind of work, by a contest that never ends.
//
// A lap is some tasks that one goroutine has timed. A heat is some laps, and costs their median time for each byte,
// so a goroutine that is interrupted does not count. A stint is some heats under one strategy, which all goroutines
// follow together, since they share the memory. The champion has every other stint, and the others challenge it.
// A challenger takes over only if it beats the champion's stints both before and after its own, so a neighbour that
// comes or goes decides nothing. One that loses rests in proportion to the time that it wasted, so the contest costs
// little, and near ties are soon run again.
//
// All but turn is written under the mutex, and candidates never changes.
type chooser struct {
	rules      *Rules
	candidates []Strategy
	heatLaps   int // the fewest in a heat

	turn  atomic.Uint64 // a count of stints, and in the low byte the candidate whose stint it is
	mutex sync.Mutex

	laps     [32]float64 // the costs of the heat's latest
	lapCount int
	bytes    int // in the heat

	now      int     // heats, so far
	heats    int     // in the stint
	fewest   int     // that the stint needs
	lastHeat float64 // its cost

	champion, challenger int
	before, bid          float64 // the costs of the champion's last stint, and of the challenger's since, or 0
	wasted               float64 // by the challenger, in the champion's heats
	rests                []rest  // of each candidate
}

// A rest is the heats that a candidate sits out after a defeat.
type rest struct{ length, until int }

const (
	margin   = 1.02 // by which a challenger must win
	hopeless = 0.25 // the heats that it may waste, before its stint is cut short

	patience     = 400 // the heats of rest for each that is wasted
	shortestRest = 16

	// A stint that runs its length is judged by its last two heats. Plain stores leave their writing to whatever next
	// needs room in the cache, so after a change of stores the true cost shows only when enough heats have filled it.
	shortStint = 2
	longStint  = 6
)

func newChooser(rules *Rules, knobs Knobs, goroutines int) *chooser {
	c := &chooser{rules: rules, candidates: candidates(knobs), heatLaps: rules.HeatLaps * goroutines, fewest: shortStint}
	c.rests = make([]rest, len(c.candidates))
	return c
}

// current returns the strategy of a lap that starts now, and the turn to report it under.
func (c *chooser) current() (Strategy, uint64) {
	turn := c.turn.Load()
	return c.candidates[uint8(turn)], turn
}

// report takes a lap's time. It drops one that would have to wait, or whose stint is over.
func (c *chooser) report(turn uint64, bytes int, nanoseconds float64) {
	if !c.mutex.TryLock() {
		return
	}
	defer c.mutex.Unlock()
	if turn != c.turn.Load() {
		return
	}
	c.laps[c.lapCount%len(c.laps)] = nanoseconds / float64(bytes)
	c.lapCount, c.bytes = c.lapCount+1, c.bytes+bytes
	if c.lapCount < c.heatLaps || c.bytes < c.rules.HeatBytes {
		return
	}
	laps := c.laps[:min(c.lapCount, len(c.laps))]
	slices.Sort(laps)
	c.lapCount, c.bytes = 0, 0
	if cost := laps[len(laps)/2]; cost > 0 { // a clock that is too coarse says nothing
		c.endHeat(cost)
	}
}

func (c *chooser) endHeat(cost float64) {
	recent := cost
	if c.heats > 0 {
		recent = (cost + c.lastHeat) / 2
	}
	c.now, c.heats, c.lastHeat = c.now+1, c.heats+1, cost
	if int(uint8(c.turn.Load())) != c.champion {
		c.wasted += max(cost/c.before-1, 0)
		if c.heats >= c.fewest || c.isHopeless() {
			c.bid = recent
			c.startStint(c.champion)
		}
		return
	}
	if c.heats < c.fewest {
		return
	}
	if c.bid > 0 && c.endDuel(recent) {
		c.startStint(c.champion)
		return
	}
	c.before = recent
	if next, until := c.nextInLine(); until <= c.now {
		c.challenger, c.wasted = next, 0
		c.startStint(next)
	}
}

// isHopeless reports whether to cut the challenger's stint short. The first heat after a change of stores may pay for
// the champion's writing, so one that has lost before gets a second.
func (c *chooser) isHopeless() bool {
	unsettled := c.fewest == longStint && c.heats == 1 && c.rests[c.challenger].length > 0
	return c.wasted > hopeless && c.lastHeat > c.before && !unsettled
}

// endDuel takes the cost of the champion's stint, and reports whether the challenger has taken over.
func (c *chooser) endDuel(after float64) bool {
	won, loser := c.bid*margin < min(c.before, after), c.challenger
	if won {
		c.rests[c.challenger] = rest{}
		c.champion, loser, c.wasted = c.challenger, c.champion, 0
	}
	length := max(int(min(patience*c.wasted, math.MaxInt32)), 2*c.rests[loser].length, shortestRest)
	length = min(length, c.rules.LongestRest)
	c.rests[loser], c.bid = rest{length, c.now + length}, 0
	return won
}

// nextInLine returns the challenger whose rest ends first, and when.
func (c *chooser) nextInLine() (next, until int) {
	until = math.MaxInt
	for i, r := range c.rests {
		if i != c.champion && r.until < until {
			next, until = i, r.until
		}
	}
	return next, until
}

func (c *chooser) startStint(candidate int) {
	last, turn := c.current()
	c.heats, c.fewest = 0, shortStint
	if c.candidates[candidate].Stream != last.Stream {
		c.fewest = longStint
	}
	c.turn.Store((turn>>8+1)<<8 | uint64(candidate))
}
