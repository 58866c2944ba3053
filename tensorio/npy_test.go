package tensorio

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole"
)

// npyFile returns a .npy file with the given major version, header text and data.
func npyFile(version byte, header string, data ...byte) []byte {
	file := append([]byte(npyMagic), version, 0)
	if file = binary.LittleEndian.AppendUint32(file, uint32(len(header))); version == 1 {
		file = file[:len(file)-2]
	}
	return append(append(file, header...), data...)
}

func npyDict(descr, fortran, dims string) string {
	return "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + dims + ", }\n"
}

func readNPYBytes(file []byte) (*tadpole.Tensor, error) {
	r, err := NewReader(bytes.NewReader(file), int64(len(file)), "x.npy", Options{})
	if err != nil {
		return nil, err
	}
	return r.Read(Whole(r.Header().Shape))
}

var goodNPY = map[string][]byte{
	"version 1":  npyFile(1, npyDict("'<i2'", "False", "(2, 2)"), 1, 0, 2, 0, 3, 0, 4, 0),
	"version 2":  npyFile(2, npyDict("'<i2'", "False", "(2, 2)"), 1, 0, 2, 0, 3, 0, 4, 0),
	"version 3":  npyFile(3, npyDict("'<i2'", "False", "(2, 2)"), 1, 0, 2, 0, 3, 0, 4, 0),
	"big-endian": npyFile(1, npyDict("'>i2'", "False", "(2, 2)"), 0, 1, 0, 2, 0, 3, 0, 4),
	"Fortran":    npyFile(1, npyDict("'<i2'", "True", "(2, 2)"), 1, 0, 3, 0, 2, 0, 4, 0),
	"Python 2":   npyFile(1, npyDict("'<i2'", "False", "(2L, 2L)"), 1, 0, 2, 0, 3, 0, 4, 0),
	"reordered":  npyFile(1, `{"shape":(2,2,),"descr":"<i2","fortran_order":False}`, 1, 0, 2, 0, 3, 0, 4, 0),
}

func TestNPYVariants(t *testing.T) {
	for name, file := range goodNPY {
		x, err := readNPYBytes(file)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, err := tadpole.Data[int16](x); err != nil || x.String() != "int16[2 2]" || !slices.Equal(got, []int16{1, 2, 3, 4}) {
			t.Errorf("%s: got %v %v, %v", name, x, got, err)
		}
	}
}

var badNPY = map[string][]byte{
	"empty":             {},
	"within its header": goodNPY["version 1"][:30],
	"takes 8 bytes":     npyFile(1, npyDict("'<i2'", "False", "(2, 2)"), 1),
	"not a .npy":        []byte("a,b,c\n1,2,3\n"),
	"zip archive":       []byte("PK\x03\x04\x00\x00\x00\x00"),
	"Python pickle":     []byte("\x80\x04\x95\x00\x00\x00\x00\x00"),
	"version 4.0":       npyFile(4, "{}"),
	"past the limit":    []byte(npyMagic + "\x02\x00\xff\xff\xff\xff"),
	"pickled":           npyFile(1, npyDict("'|O'", "False", "(1,)")),
	"strings":           npyFile(1, npyDict("'<U3'", "False", "(1,)")),
	"structured":        npyFile(1, npyDict("[('a', '<i4')]", "False", "(1,)")),
	"safetensors":       npyFile(1, npyDict("'<V2'", "False", "(1,)")),
	"negative":          npyFile(1, npyDict("'<i2'", "False", "(-1,)")),
	"size overflows":    npyFile(1, npyDict("'<i2'", "False", "(4294967296, 4294967296)")),
	"9999 overflows":    npyFile(1, npyDict("'<i2'", "False", "(99999999999999999999,)")),
	"rank 33":           npyFile(1, npyDict("'<i2'", "False", "("+strings.Repeat("1,", 33)+")")),
	"damaged":           npyFile(1, "{'descr': '<i2'}"),
}

func TestNPYRefusalsNameTheCause(t *testing.T) {
	for want, file := range badNPY {
		if _, err := readNPYBytes(file); err == nil || !strings.HasPrefix(err.Error(), "x.npy: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

// A file is refused in one line, or it holds an array that survives being written and read again.
func FuzzNPY(f *testing.F) {
	for _, files := range []map[string][]byte{goodNPY, badNPY} {
		for _, file := range files {
			f.Add(file)
		}
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		x, err := readNPYBytes(file)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("the error has several lines: %q", err)
			}
			return
		}
		var again bytes.Buffer
		if err := WriteAll(&again, "x.npy", []Array{{Tensor: x}}, Options{}); err != nil {
			t.Fatal(err)
		}
		y, err := readNPYBytes(again.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		before, _ := x.Bytes()
		if after, _ := y.Bytes(); x.String() != y.String() || !bytes.Equal(before, after) {
			t.Fatalf("%v came back as %v", x, y)
		}
	})
}
