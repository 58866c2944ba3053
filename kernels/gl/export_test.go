package gl

import (
	"cmp"

	"github.com/tadpole/tadpole/device"
)

// A TestDriver is the real driver, with any limit that is not 0 in place of the device's own.
type TestDriver struct {
	driver
	Block, Groups, Large int
	Opened               func(block int) // if not nil, told the bytes that one dispatch can reach
}

func (t TestDriver) Open(index int) (device.Accelerator, error) {
	opened, err := t.driver.Open(index)
	if err != nil {
		return nil, err
	}
	l := &opened.(*gpu).limits
	*l = limits{block: cmp.Or(t.Block, l.block), groups: cmp.Or(t.Groups, l.groups), large: cmp.Or(t.Large, l.large)}
	if t.Opened != nil {
		t.Opened(l.block)
	}
	return opened, nil
}
