package tensorio

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"
)

// maxDeflateRatio is the most that deflate can shrink anything by.
const maxDeflateRatio = 1032

// npzMembers returns the .npy files in an archive, and the names of their arrays.
func npzMembers(in input) (members []*zip.File, names []string, err error) {
	archive, err := zip.NewReader(in.data, in.size)
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, nil, errors.New("not a whole .npz file: it has no zip directory at its end; if it was cut off, copy it again")
	} else if archive == nil { // an archive comes with the error for an unsafe name, which is no path to us
		return nil, nil, err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	for _, member := range archive.File {
		if name, ok := strings.CutSuffix(member.Name, ".npy"); ok {
			members, names = append(members, member), append(names, name)
		}
	}
	return members, names, nil
}

func listNPZ(in input) ([]Header, error) {
	members, names, err := npzMembers(in)
	headers := make([]Header, len(members))
	for i, member := range members {
		if array, err := npzHeader(member, in.size); err == nil {
			headers[i] = array.Header
		}
		headers[i].Name = names[i]
	}
	return headers, err
}

func npzHeader(member *zip.File, fileSize int64) (stored, error) {
	start, err := member.DataOffset()
	if err != nil {
		return stored{}, damaged(err)
	}
	most := member.CompressedSize64
	if member.Method != zip.Store {
		most *= maxDeflateRatio
	}
	if start > fileSize || member.CompressedSize64 > uint64(fileSize-start) || member.UncompressedSize64 > most {
		return stored{}, damaged(fmt.Errorf("%d bytes cannot come from a file of %d", max(member.CompressedSize64, member.UncompressedSize64), fileSize))
	}
	r, err := member.Open()
	if err != nil {
		return stored{}, fmt.Errorf("%w: save it with numpy.savez or numpy.savez_compressed", err)
	}
	defer r.Close()
	return readNPYHeader(r, int64(member.UncompressedSize64))
}

func openNPZ(in input) (array stored, err error) {
	members, names, err := npzMembers(in)
	if err != nil {
		return stored{}, err
	}
	i, err := pickArray(names, in.pick)
	if err != nil {
		return stored{}, err
	}
	defer func() { err = named(fmt.Sprintf("array %.80q", names[i]), err) }()
	member := members[i]
	if array, err = npzHeader(member, in.size); err != nil {
		return stored{}, err
	}
	array.Name = names[i]
	if member.Method == zip.Store && member.UncompressedSize64 > smallArray { // read in place, and so without its checksum
		start, err := member.DataOffset()
		array.data, array.offset = in.data, start+array.offset
		return array, err
	}
	r, err := member.Open()
	if err != nil {
		return stored{}, err
	}
	defer r.Close()
	var inflated spill
	if _, err := io.Copy(&inflated, damageReader{r}); err != nil {
		inflated.Close()
		return stored{}, err
	}
	return inflated.holding(array), nil
}

// A damageReader tells a decoder's errors from those of the file that it is copied to.
type damageReader struct{ io.Reader }

func (r damageReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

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
