package device

import (
	"fmt"
	"time"

	"github.com/tadpole/tadpole/shape"
)

// The prior on the CPU's speed, in bytes read plus written per second: what one core of a server
// streams, up to what one socket does.
const (
	coreRate   = 12e9
	socketRate = 150e9
)

// Work is what the cost model knows of an operation, or of a chain of them that stays on one device.
type Work struct {
	Name     string
	Host     int // bytes that start or end on the host, and must cross the link to reach a GPU
	Resident int // bytes that start or end on the GPU, and must cross the link to reach the CPU
	Touched  int // bytes read plus bytes written, by all the operations together
	Launches int
}

// A reason is put into words only if someone asks, so that deciding allocates nothing.
type reason struct {
	text     string
	cause    error
	rival    string // the accelerator that was priced
	cpu, gpu time.Duration
}

func (r reason) String() string {
	switch {
	case r.cause != nil:
		return fmt.Sprintf("%s (%v)", r.text, r.cause)
	case r.rival != "":
		return fmt.Sprintf("about %v on the CPU and %v on %s, %s", rounded(r.cpu), rounded(r.gpu), r.rival, r.text)
	default:
		return r.text
	}
}

// rounded keeps two significant digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for unit*100 <= d {
		unit *= 10
	}
	return d.Round(unit)
}

// price estimates the time of w on either side, and reports whether the accelerator is quicker.
func price(w Work, hostRate float64, rates Rates, rival, basis string) (bool, reason) {
	seconds := func(bytes int, rate float64) time.Duration { return time.Duration(float64(bytes) / rate * 1e9) }
	why := reason{text: basis, rival: rival}
	why.cpu = seconds(w.Resident, rates.Link) + seconds(w.Touched, hostRate)
	if w.Resident > 0 {
		why.cpu += rates.Launch
	}
	why.gpu = rates.Startup + time.Duration(w.Launches)*rates.Launch + seconds(w.Host, rates.Link) + seconds(w.Touched, rates.Memory)
	return why.gpu < why.cpu, why
}

// cheaper returns u if it would do w sooner than the CPU, and nil if not. A nil u stands for the
// preferred accelerator, which is started only if the priors say that it would repay its start.
func (r *Router) cheaper(u *unit, w Work) (*unit, reason) {
	if u == nil {
		if len(r.families) == 0 {
			return nil, reason{text: errNoDriver.Error()}
		}
		if driver := r.families[0].driver; len(r.startedUnits()) == 0 {
			if worth, why := price(w, r.hostPrior(), driver.Prior(), driver.Name(), "by the priors, with its start"); !worth {
				return nil, why
			}
		}
		var err error
		if u, err = r.preferred(); err != nil {
			return nil, reason{text: "no GPU is usable", cause: err}
		}
	}
	m := r.measurement(u)
	worth, why := price(w, m.host, m.rates, u.info.Name, m.basis)
	if !worth {
		return nil, why
	}
	return u, why
}

func (r *Router) hostPrior() float64 {
	return min(coreRate*float64(max(r.config.HostWorkers, 1)), socketRate)
}

// Choose says where work on host data should run, and tells [Config.Explain].
func (r *Router) Choose(w Work, target Target) Decision {
	u, why := target.unit, reason{text: named}
	if !target.named {
		u, why = r.cheaper(nil, w)
	}
	decision := Decision{Op: w.Name, Device: Target{true, u}.String(), Reason: why.String()}
	if r.config.Explain != nil {
		r.config.Explain(decision)
	}
	return decision
}

const named = "the device was named"

// choose returns the accelerator to run op on, or nil for the CPU.
func (r *Router) choose(op *Op, target Target) (*unit, reason, error) {
	switch {
	case target.named && target.unit == nil:
		return nil, reason{text: named}, nil
	case len(r.families) == 0:
		return nil, reason{text: errNoDriver.Error()}, nil
	case op.Loop.Len() == 0:
		return nil, reason{text: "the input is empty"}, nil
	case op.Kind == Compare || op.Kind == Bitpack:
		if _, ok := shape.Common(op.Args[X].DType, op.Args[Y].DType); !ok {
			return nil, reason{text: "no dtype holds both operands, so the host compares their exact values"}, nil
		}
	}
	if target.named {
		if err := target.unit.device.Supports(op); err != nil {
			return nil, reason{}, fmt.Errorf("%s: %w", target, err)
		}
		return target.unit, reason{text: named}, nil
	}

	u, w := r.work(op)
	why := reason{text: "its operands are resident there"}
	if u == nil || w.Host > 0 && !op.isMove() {
		u, why = r.cheaper(u, w)
	}
	if u != nil {
		if err := u.device.Supports(op); err != nil {
			return nil, reason{text: "the GPU cannot run it", cause: err}, nil
		}
	}
	return u, why, nil
}

// work sizes op up, and returns the accelerator of its first resident operand.
func (r *Router) work(op *Op) (home *unit, w Work) {
	w = Work{Name: op.Name, Launches: 1}
	for i := range op.Args {
		bytes, m := op.Bytes(i), op.Args[i].Home
		if home == nil && m != nil {
			home = r.unitOf(m)
		}
		if m != nil && m == home.memory {
			w.Resident += bytes
		} else {
			w.Host += bytes
		}
		w.Touched += bytes
	}
	return home, w
}
