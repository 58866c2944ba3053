package cpu

import (
	"github.com/tadpole/tadpole/device"
)

// copy runs Cast and Reverse.
func (j *job) copy() {
	out, x := &j.args[device.Out], &j.args[device.X]
	alias := j.op.Alias(device.X)
	if alias != device.Apart {
		j.stream = false // each line has just been read, so it is in the cache
	}
	widest := max(out.size, x.size)
	lim := limits{volume: tileBytes / widest, rank: boxRank, cross: noAxis}
	lim.crossing(&j.loop, device.X, x.size, widest)
	switch {
	case out.dtype != x.dtype:
		j.tiles.cut(&j.loop, lim)
		j.eachTile((*worker).castTiles)
	case alias == device.Mirror:
		j.reverseInPlace(lim)
	case alias == device.Apart:
		if lim.cross == noAxis {
			lim.volume = j.directTile() / widest
		}
		j.tiles.cut(&j.loop, lim)
		j.eachTile((*worker).moveTiles)
	}
}

func (w *worker) castTiles(from, to int) {
	w.seek(from)
	for range to - from {
		t := w.next()
		w.castTile(&t)
	}
}

func (w *worker) castTile(t *tile) {
	out, x := &w.args[device.Out], &w.args[device.X]
	dtype := x.dtype
	if w.stream || !t.lens.isGapless(&w.tiles.strides[device.Out]) {
		dtype = out.dtype // convert on the way in, since the way out is a move
	}
	src := w.gather(device.X, t.offset[device.X], &t.lens, &w.tiles.strides[device.X], dtype)
	w.prefetchNext()
	w.scatter(device.Out, t.offset[device.Out], &t.lens, &w.tiles.strides[device.Out], src, t.lens.gapless(), dtype)
}

func (w *worker) moveTiles(from, to int) {
	out, x, m := &w.args[device.Out], &w.args[device.X], &w.stages[device.Y].move
	fits := w.tiles.full.volume()*out.size <= scratchBytes
	w.seek(from)
	for range to - from {
		t := w.next()
		m.plan(&layouts{w.loops, out.size, t.lens, w.tiles.strides[device.Out], w.tiles.strides[device.X]})
		// A transposition writes a sliver of many lines at a time, which only scratch memory takes well.
		if fits && (m.kind == moveTransposed || w.stream) {
			w.castTile(&t)
			continue
		}
		m.run(w, out.at(t.offset[device.Out]), x.at(t.offset[device.X]), w.stream)
	}
}
