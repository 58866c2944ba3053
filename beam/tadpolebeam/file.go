package tadpolebeam

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
)

// named puts a file's name before an error that does not have it yet.
func named(name string, err error) error {
	if err == nil || strings.Contains(err.Error(), name) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// withFile lends a file's stream and its size to use.
func withFile(ctx context.Context, name string, use func(r io.Reader, size int64) error) (err error) {
	defer func() { err = named(name, err) }()
	fs, err := filesystem.New(ctx, name)
	if err != nil {
		return err
	}
	defer fs.Close()
	size, err := fs.Size(ctx, name)
	if err != nil {
		return err
	}
	r, err := fs.OpenRead(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	return use(r, size)
}

// randomAccess returns nil if r cannot seek. A local file comes back as it is, so that it is mapped.
func randomAccess(r io.Reader) io.ReaderAt {
	switch r := r.(type) {
	case io.ReaderAt:
		return r
	case io.ReadSeeker:
		return &seeker{r: r}
	}
	return nil
}

type seeker struct {
	mu sync.Mutex
	r  io.ReadSeeker
}

func (s *seeker) ReadAt(p []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.r.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(s.r, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

// withCopy lends use a copy of r on the worker's disk, with the extension of name.
func withCopy(r io.Reader, name string, use func(local *os.File, size int64) error) error {
	local, err := os.CreateTemp("", "tadpole-*"+path.Ext(name))
	if err != nil {
		return err
	}
	defer os.Remove(local.Name())
	defer local.Close()
	size, err := io.Copy(local, r)
	if err != nil {
		return err
	}
	return use(local, size)
}

// publish has write make a file, which takes its name only when it is whole. Each attempt has a
// temporary name of its own, since a runner may run one bundle twice at once.
func publish(ctx context.Context, name string, write func(io.Writer) error) (err error) {
	defer func() { err = named(name, err) }()
	fs, err := filesystem.New(ctx, name)
	if err != nil {
		return err
	}
	defer fs.Close()
	dir, _ := path.Split(name)
	temporary := dir + ".tadpole-" + rand.Text()
	w, err := fs.OpenWrite(ctx, temporary)
	if err != nil {
		return err
	}
	if err = cmp.Or(write(w), w.Close()); err == nil {
		err = filesystem.Rename(ctx, fs, temporary, name)
	}
	if remover, ok := fs.(filesystem.Remover); ok && err != nil {
		_ = remover.Remove(context.WithoutCancel(ctx), temporary) // it may never have appeared
	}
	return err
}
