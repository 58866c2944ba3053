package tensorio

import (
	"archive/zip"
	"io"
)

// writeNPZ stores each array uncompressed, as numpy.savez does.
func writeNPZ(w io.Writer, arrays []body, opts Options) error {
	archive := zip.NewWriter(w)
	for i, array := range arrays {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: array.Name + ".npy", Method: zip.Store})
		if err != nil {
			return err
		}
		if err := writeNPY(entry, arrays[i:i+1], opts); err != nil {
			return err
		}
	}
	return archive.Close()
}
