package paired

import (
	"testing"
	"time"
)

func TestOverCancelsDrift(t *testing.T) {
	if got := (Times{2, 20, 6, 100, 8}).Over(Times{1, 10, 3, 1, 4}); got != 2 {
		t.Errorf("got %v, want 2", got)
	}
}

func TestTurnsFillAndSlowContendersRetire(t *testing.T) {
	var last int
	taking := func(each time.Duration) Contender {
		return func(calls int) (time.Duration, error) {
			last = calls
			return each * time.Duration(calls), nil
		}
	}
	times, err := Plan{Rounds: 5, Turn: time.Millisecond, Patience: time.Second}.Run(taking(2*time.Second), taking(time.Microsecond))
	if err != nil || len(times[0]) != 1 || len(times[1]) != 5 || last < 500 || last > 1000 {
		t.Errorf("got %v and %v, with turns of %d calls", times, err, last)
	}
}
