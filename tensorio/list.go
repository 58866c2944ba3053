package tensorio

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// List describes every array in a .npz or .safetensors file. One that cannot be read has the zero
// DType, and [Open] says why. For FILE:NAME and the other formats, it describes what Open would read.
func List(name string, opts Options) ([]Header, error) {
	f := findFormat(name)
	if info, err := os.Stat(name); f != nil && f.list != nil && err == nil && info.Mode().IsRegular() {
		file, err := os.Open(name)
		if err != nil {
			return nil, named(name, err)
		}
		defer file.Close()
		headers, err := f.list(input{data: file, size: info.Size(), opts: opts})
		return headers, named(name, err)
	}
	r, err := Open(name, opts)
	if err != nil {
		return nil, err
	}
	return []Header{r.Header()}, r.Close()
}

// pickArray finds the NAME of FILE:NAME, which may be left out if there is one array.
func pickArray(names []string, pick string) (int, error) {
	switch i := slices.Index(names, pick); {
	case len(names) == 0:
		return 0, fmt.Errorf("%w: the file holds none", ErrNoArray)
	case pick == "" && len(names) == 1:
		return 0, nil
	case pick == "":
		return 0, fmt.Errorf("the file holds %d arrays: pick one as FILE:NAME from %s", len(names), quoteNames(names))
	case i < 0:
		return 0, fmt.Errorf("%w: %q is not among %s", ErrNoArray, pick, quoteNames(names))
	default:
		return i, nil
	}
}

// quoteNames lists the first few names on one line.
func quoteNames(names []string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprint("and ", len(names)-most, " more"))
	}
	return strings.Join(quoted, ", ")
}

// damaged words the error of a decoder, if there is one.
func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the file is damaged (%w): copy or write it again", err)
}
