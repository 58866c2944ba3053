package tensorio

import (
	"cmp"
	"io"
	"os"
	"sync"
)

// A stream lets a sequential destination be written at any offset. Bytes pass straight through
// while they come in order. From the first that do not, they wait in a scratch file.
type stream struct {
	to     io.Writer
	passed int64
	spill  *scratchFile
	end    func(cause error) error // if set, tells the encoder that no more is coming, and waits for it
}

// encodedStream returns a stream whose bytes encode reads, on a goroutine of its own.
func encodedStream(encode func(io.Reader) error) *stream {
	r, w := io.Pipe()
	var (
		done sync.WaitGroup
		err  error
	)
	done.Go(func() {
		err = encode(r)
		r.CloseWithError(err)
	})
	return &stream{to: w, end: func(cause error) error {
		w.CloseWithError(cause)
		done.Wait()
		return err
	}}
}

func (s *stream) WriteAt(p []byte, offset int64) (n int, err error) {
	if s.spill == nil {
		if offset == s.passed {
			n, err = s.to.Write(p)
			s.passed += int64(n)
			return n, err
		}
		if s.spill, err = newScratchFile(); err != nil {
			return 0, err
		}
	}
	n, err = s.spill.WriteAt(p, offset-s.passed)
	return n, named("a temporary file in "+os.TempDir(), err)
}

func (s *stream) finish() (err error) {
	if s.spill != nil {
		_, err = io.Copy(s.to, s.spill.File)
	}
	if s.end != nil {
		err = cmp.Or(err, s.end(err))
	}
	return err
}

func (s *stream) abandon() {
	if s.end != nil {
		_ = s.end(os.ErrClosed) // the encoder can only report that it was cut short
	}
	if s.spill != nil {
		s.spill.Close()
	}
}

// A scratchFile is a temporary file that is gone once it is closed.
type scratchFile struct {
	*os.File
	linked bool
}

func newScratchFile() (*scratchFile, error) {
	file, err := os.CreateTemp("", "tadpole-*")
	if err != nil {
		return nil, named("a temporary file in "+os.TempDir(), err)
	}
	// Where an open file can lose its name, not even a kill leaves it behind.
	return &scratchFile{file, os.Remove(file.Name()) != nil}, nil
}

func (s *scratchFile) Close() error {
	err := s.File.Close()
	if s.linked {
		err = cmp.Or(err, os.Remove(s.Name()))
	}
	return err
}
