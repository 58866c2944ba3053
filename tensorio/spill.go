package tensorio

import (
	"bytes"

	"github.com/tadpole/tadpole/internal/scratch"
)

// smallArray is the most bytes of decoded elements that an idle Reader keeps in memory.
const smallArray = 256 << 10

// A spill holds the elements of a file that can be decoded only from its start: in memory while
// they are few, and then in a scratch file.
type spill struct {
	memory []byte
	file   *scratch.File
}

func (s *spill) Write(p []byte) (n int, err error) {
	if s.file == nil {
		if len(s.memory)+len(p) <= smallArray {
			s.memory = append(s.memory, p...)
			return len(p), nil
		}
		if s.file, err = scratch.Create(); err != nil {
			return 0, err
		}
		_, err = s.file.Write(s.memory)
		s.memory = nil
	}
	if err == nil {
		n, err = s.file.Write(p)
	}
	return n, err
}

// holding returns array with what was written as its data.
func (s *spill) holding(array stored) stored {
	if array.data = bytes.NewReader(s.memory); s.file != nil {
		array.data, array.closer = s.file.File, s.file
	}
	return array
}

func (s *spill) Close() { s.file.Close() }
