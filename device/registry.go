package device

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tadpole/tadpole/memory"
)

// A family is a driver and the devices that it found.
type family struct {
	driver Driver
	once   sync.Once
	units  []*unit
	err    error // why there are none
}

// A unit is one accelerator, which may not have been started.
type unit struct {
	driver Driver
	index  int
	info   Info

	once    sync.Once
	err     error // why it did not start
	started atomic.Bool
	device  Accelerator
	memory  *memory.Manager

	measuring sync.Once
	measured  atomic.Pointer[measurement]
}

func (f *family) discover() ([]*unit, error) {
	f.once.Do(func() {
		infos, err := f.driver.Discover()
		if f.err = err; err == nil && len(infos) == 0 {
			f.err = errors.New("no device was found")
		}
		for i, info := range infos {
			info.Name, info.Available = fmt.Sprintf("%s:%d", f.driver.Name(), i), true
			f.units = append(f.units, &unit{driver: f.driver, index: i, info: info})
		}
	})
	return f.units, f.err
}

// start opens the device on first use.
func (r *Router) start(u *unit) error {
	u.once.Do(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.closed.Load() {
			u.err = memory.ErrClosed
			return
		}
		var err error
		if u.device, err = u.driver.Open(u.index); err != nil {
			u.err = fmt.Errorf("%w: %s: %w", ErrUnavailable, u.info.Name, err)
			return
		}
		limit := min(cmp.Or(r.config.MaxDeviceMemory, math.MaxInt), cmp.Or(u.info.Memory, math.MaxInt))
		u.memory = memory.NewManager(u.info.Name, u.device, limit)
		started := append(slices.Clone(r.startedUnits()), u)
		r.started.Store(&started)
		u.started.Store(true)
	})
	return u.err
}

func (r *Router) startedUnits() []*unit {
	if units := r.started.Load(); units != nil {
		return *units
	}
	return nil
}

// unitOf returns the started device that a manager belongs to, or nil if it is another router's.
func (r *Router) unitOf(m *memory.Manager) *unit {
	for _, u := range r.startedUnits() {
		if u.memory == m {
			return u
		}
	}
	return nil
}

// preferred starts and returns the accelerator that "auto" considers for host data: the first real
// one that works, from the fastest driver down.
func (r *Router) preferred() (*unit, error) {
	why := errNoDriver
	for i, f := range r.families {
		units, err := f.discover()
		if err != nil {
			err = fmt.Errorf("%s: %w", f.driver.Name(), err)
		}
		for _, u := range units {
			if u.info.Software {
				err = fmt.Errorf("%s is a software renderer", u.info.Name)
			} else if err = r.start(u); err == nil {
				if err = u.memory.Err(); err == nil {
					return u, nil
				}
			}
		}
		if i == 0 {
			why = err
		}
	}
	return nil, why
}

var errNoDriver = errors.New("no GPU driver was given")

// Devices lists the CPU and what each driver finds, without starting anything. A driver that finds
// nothing has one entry, under its own name, that says why.
func (r *Router) Devices() []Info {
	infos := []Info{r.config.Host.Info()}
	for _, f := range r.families {
		units, err := f.discover()
		if err != nil {
			infos = append(infos, Info{Name: f.driver.Name(), Detail: err.Error()})
		}
		for _, u := range units {
			info := u.info
			if u.started.Load() && u.memory.Err() != nil {
				info.Available, info.Detail = false, u.memory.Err().Error()
			}
			infos = append(infos, info)
		}
	}
	return infos
}

// A Target is where the caller wants operations to run. The zero Target is "auto".
type Target struct {
	named bool
	unit  *unit // nil for the CPU
}

// String returns "auto", "cpu" or the accelerator's name.
func (t Target) String() string {
	switch {
	case !t.named:
		return "auto"
	case t.unit == nil:
		return hostName
	default:
		return t.unit.info.Name
	}
}

const hostName = "cpu"

// Target resolves "auto", "cpu", a driver's name or "driver:index", and starts the device named.
func (r *Router) Target(name string) (Target, error) {
	if name == "auto" || name == hostName {
		return Target{named: name == hostName}, nil
	}
	kind, digits, numbered := strings.Cut(name, ":")
	known := []string{"auto", hostName}
	for _, f := range r.families {
		known = append(known, f.driver.Name()+"[:N]")
		if f.driver.Name() != kind {
			continue
		}
		units, err := f.discover()
		if err != nil {
			return Target{}, fmt.Errorf("%w: %s: %w", ErrUnavailable, name, err)
		}
		index, err := strconv.Atoi(digits)
		if numbered && (err != nil || index < 0 || index >= len(units)) {
			return Target{}, fmt.Errorf("%w: there is no %s; the last one is %s", ErrUnavailable, name, units[len(units)-1].info.Name)
		}
		return Target{named: true, unit: units[index]}, r.start(units[index])
	}
	return Target{}, fmt.Errorf("%w: %q is not one of %s", ErrUnavailable, name, strings.Join(known, ", "))
}

// Home returns the memory that a tensor sent to t lives in: nil for the host. "auto" is the
// preferred accelerator if there is one.
func (r *Router) Home(t Target) *memory.Manager {
	if !t.named {
		t.unit, _ = r.preferred() // with none, the tensor stays on the host
	}
	if t.unit == nil {
		return nil
	}
	return t.unit.memory
}

// Managers returns the memory managers of the accelerators that have been started.
func (r *Router) Managers() []*memory.Manager {
	var managers []*memory.Manager
	for _, u := range r.startedUnits() {
		managers = append(managers, u.memory)
	}
	return managers
}
