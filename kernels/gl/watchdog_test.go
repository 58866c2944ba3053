package gl_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tadpole/tadpole"
	"github.com/tadpole/tadpole/kernels/gl"
	"github.com/tadpole/tadpole/kernels/gl/internal/opengl"
)

// An idleContext runs no shader. It counts the jobs, and reports a reset if it is given one.
type idleContext struct {
	opengl.Context
	jobs  int
	reset error
}

func (*idleContext) Dispatch(opengl.Program, [][4]uint32, []opengl.Range, int) {}

func (c *idleContext) Flush() { c.jobs++ }

func (c *idleContext) Wait(f opengl.Fence, limit time.Duration) (bool, error) {
	done, err := c.Context.Wait(f, limit)
	return done, errors.Join(err, c.reset)
}

func openIdle(t *testing.T) (*tadpole.Engine, *idleContext) {
	t.Helper()
	idle := &idleContext{}
	return open(t, gl.TestDriver{Wrap: func(c opengl.Context) opengl.Context {
		idle.Context = c
		return idle
	}}), idle
}

func TestLongWorkIsManyJobs(t *testing.T) {
	const elements, longestJob = 1 << 30, 1 << 27
	eng, idle := openIdle(t)
	row := must(eng.Alloc("gl", tadpole.Uint8, 1<<15))
	defer row.Release()
	x := must(row.AsStrided(0, []int{1 << 15, 1 << 15}, []int{0, 1}))

	must(eng.Summarize(nil, x, tadpole.SummaryOptions{})).Release()
	if idle.jobs < elements/longestJob {
		t.Errorf("a summary of %d elements is %d jobs", elements, idle.jobs)
	}
	idle.jobs = 0
	must(eng.Bitpack(nil, x, tadpole.Float(1), tadpole.BitpackOptions{})).Release()
	if idle.jobs < elements/longestJob {
		t.Errorf("packing %d elements is %d jobs", elements, idle.jobs)
	}
}

func TestResetLosesTheDevice(t *testing.T) {
	eng, idle := openIdle(t)
	idle.reset = errors.New("reset")
	if _, err := eng.Reverse(nil, random(5, 7), 1); !errors.Is(err, idle.reset) || eng.Devices()[1].Available {
		t.Errorf("a call gives %v, and the devices are %v", err, eng.Devices())
	}
}
