// Package onehot runs OneHot. Many classes are painted on a canvas (onehot.go and hotrows.go), and few go through a
// vector loop (hotlines.go).
package onehot

import (
	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/cpu/internal/carry"
	"github.com/tadpole/tadpole/kernels/cpu/internal/crew"
	"github.com/tadpole/tadpole/kernels/cpu/internal/job"
	"github.com/tadpole/tadpole/kernels/cpu/internal/simd"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
)

// A plan is a job, and what is decided about it before its goroutines start.
type plan struct {
	job.Job
	lines      hotLines
	canvasRows int // see planHotRows

	body func(w *worker, from, to int)
	own  worker // the caller's
}

// A worker is the memory of one goroutine.
type worker struct {
	plan    *plan
	cursor  tile.Cursor
	carrier carry.Carrier
	x, out  carry.Stage
	indices tile.Scratch // those that are not X's own

	on, off uint64
	blanker carry.Move
	canvas  tile.Scratch
	places  tile.Scratch // see spots
	placed  [4]int       // the form of the tile that they are for

	sweep         simd.Sweep
	floats, isNaN tile.Scratch
}

var (
	plans   job.Pool[plan]
	helpers job.Pool[worker]
)

// Run runs a device.OneHot.
func Run(host *job.Host, op *device.Op) error {
	p := plans.Get()
	defer plans.Put(p)
	p.Start(host, op)
	p.oneHot()
	return p.Finish()
}

func (p *plan) eachTile(body func(w *worker, from, to int)) {
	p.body = body
	p.ShareTiles(p)
}

// Work is one goroutine's part.
func (p *plan) Work(mine crew.Claim) {
	w := &p.own
	if mine.Helper {
		w = helpers.Get()
		defer helpers.Put(w)
	}
	w.plan = p
	p.Serve(&mine, &w.carrier, func(from, to int) { p.body(w, from, to) })
}
