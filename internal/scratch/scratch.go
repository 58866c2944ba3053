// Package scratch owns the temporary files that hold what memory cannot. It imports nothing of Tadpole.
package scratch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// A File is a temporary file that is gone once it is closed. Its errors in writing name its folder.
type File struct {
	*os.File
	linked bool
}

// Create makes a File in [os.TempDir].
func Create() (*File, error) {
	file, err := os.CreateTemp("", "tadpole-*")
	if err != nil {
		return nil, explain(err)
	}
	// Where an open file can lose its name, not even a kill leaves it behind.
	return &File{file, os.Remove(file.Name()) != nil}, nil
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	return n, explain(err)
}

// WriteAt is [os.File.WriteAt].
func (f *File) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	return n, explain(err)
}

// Close removes the file. It does nothing to a nil one.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	err := f.File.Close()
	if f.linked {
		err = cmp.Or(err, os.Remove(f.Name()))
	}
	return err
}

func explain(err error) error {
	if path := new(fs.PathError); errors.As(err, &path) {
		return fmt.Errorf("a temporary file in %s (TMPDIR names another folder): %w", os.TempDir(), path.Err)
	}
	return err
}
