package tensorio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"golang.org/x/sys/cpu"

	"github.com/tadpole/tadpole"
)

const (
	safetensorsMaxHeader = 100_000_000
	safetensorsMetadata  = "__metadata__"
)

var safetensorsCodes = map[tadpole.DType]string{
	tadpole.Bool: "BOOL", tadpole.Int8: "I8", tadpole.Int16: "I16", tadpole.Int32: "I32", tadpole.Int64: "I64",
	tadpole.Uint8: "U8", tadpole.Uint16: "U16", tadpole.Uint32: "U32", tadpole.Uint64: "U64",
	tadpole.Float16: "F16", tadpole.BFloat16: "BF16", tadpole.Float32: "F32", tadpole.Float64: "F64",
}

type safetensorsEntry struct {
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// A safetensorsFile leaves each entry unparsed, so that a bad one does not block the others.
type safetensorsFile struct {
	entries    map[string]json.RawMessage
	names      []string
	start, end int64 // of the data
}

func readSafetensorsHeader(in input) (f safetensorsFile, err error) {
	var start [9]byte // the header's length, and its first byte
	r := io.NewSectionReader(in.data, 0, in.size)
	if in.size < int64(len(start)) {
		return f, fmt.Errorf("the file is cut off: %d bytes are too few for a header; copy it again", in.size)
	}
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return f, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case start[8] != '{':
		return f, errors.New("not a safetensors file: no JSON header follows its first 8 bytes")
	case length > safetensorsMaxHeader:
		return f, fmt.Errorf("the header is %d bytes, past the limit of 100 MB", length)
	case int64(length) > in.size-8:
		return f, fmt.Errorf("the file is cut off: it ends after %d bytes, within a header of %d; copy it again", in.size, length)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(r, 8, int64(length)), text); err != nil {
		return f, err
	}
	if err := json.Unmarshal(text, &f.entries); err != nil {
		return f, damaged(fmt.Errorf("its header is not JSON: %w", err))
	}
	delete(f.entries, safetensorsMetadata)
	f.names, f.start, f.end = slices.Sorted(maps.Keys(f.entries)), 8+int64(length), in.size
	return f, nil
}

func (f safetensorsFile) find(name string) (stored, error) {
	var entry safetensorsEntry
	if json.Unmarshal(f.entries[name], &entry) != nil || entry.Shape == nil || len(entry.Offsets) != 2 {
		return stored{}, damaged(fmt.Errorf("%.100q is not a dtype, a shape and two offsets", f.entries[name]))
	}
	array := stored{Header: Header{Name: name, Shape: entry.Shape}, swapped: cpu.IsBigEndian}
	for dtype, code := range safetensorsCodes {
		if code == entry.DType {
			array.DType = dtype
		}
	}
	if array.DType == 0 {
		return array, fmt.Errorf("%w: %.20q is not supported: convert the tensor to BF16 or F32", tadpole.ErrDType, entry.DType)
	}
	size, err := array.size()
	switch from, to := entry.Offsets[0], entry.Offsets[1]; {
	case err != nil:
		return stored{}, err
	case from < 0 || to < from || to-from != size:
		return stored{}, damaged(fmt.Errorf("%v takes %d bytes, not those from %d to %d", array.Header, size, from, to))
	case to > f.end-f.start:
		return stored{}, fmt.Errorf("the file is cut off: %v ends at byte %d of the data, and there are %d; copy it again", array.Header, to, f.end-f.start)
	}
	array.offset = f.start + entry.Offsets[0]
	return array, nil
}

func listSafetensors(in input) ([]Header, error) {
	f, err := readSafetensorsHeader(in)
	headers := make([]Header, len(f.names))
	for i, name := range f.names {
		array, err := f.find(name)
		if err != nil && !errors.Is(err, tadpole.ErrDType) {
			return nil, named(fmt.Sprintf("array %.80q", name), err)
		}
		headers[i] = array.Header
	}
	return headers, err
}

func openSafetensors(in input) (stored, error) {
	f, err := readSafetensorsHeader(in)
	if err != nil {
		return stored{}, err
	}
	i, err := pickArray(f.names, in.pick)
	if err != nil {
		return stored{}, err
	}
	array, err := f.find(f.names[i])
	array.data = in.data
	return array, named(fmt.Sprintf("array %.80q", f.names[i]), err)
}

// safetensorsPrefix returns the header for arrays that follow it in this order.
func safetensorsPrefix(arrays []body) ([]byte, error) {
	if cpu.IsBigEndian {
		return nil, errBigEndian
	}
	entries, offset := map[string]safetensorsEntry{}, int64(0)
	for _, array := range arrays {
		size, err := array.size()
		if err != nil {
			return nil, err
		}
		if array.Name == safetensorsMetadata || !utf8.ValidString(array.Name) {
			return nil, fmt.Errorf("%w: safetensors cannot name an array %q", tadpole.ErrValue, array.Name)
		}
		entries[array.Name] = safetensorsEntry{safetensorsCodes[array.DType], append([]int{}, array.Shape...), []int64{offset, offset + size}}
		offset += size
	}
	text, err := json.Marshal(entries)
	const alignment = 64
	text = append(text, bytes.Repeat([]byte{' '}, -(8+len(text))&(alignment-1))...)
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), err
}

func writeSafetensors(w io.Writer, arrays []body, _ Options) error {
	// The format allows no gaps, so only this order aligns every array.
	slices.SortStableFunc(arrays, func(a, b body) int { return cmp.Compare(b.DType.Size(), a.DType.Size()) })
	prefix, err := safetensorsPrefix(arrays)
	if err != nil {
		return err
	}
	_, err = w.Write(prefix)
	for i := 0; i < len(arrays) && err == nil; i++ {
		_, err = io.Copy(w, arrays[i].elements)
	}
	return err
}
