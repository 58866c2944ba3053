package cuda

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

var modulesDir = flag.String("modules", "", "a folder to write each kernel's module to, for an assembler")

func kernelsIn(text []byte) (names []string) {
	for _, match := range regexp.MustCompile(`\.entry (\w+)\(`).FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

func allKernels() (names []string) {
	for _, file := range must(sources.ReadDir("ptx")) {
		names = append(names, kernelsIn(must(sources.ReadFile("ptx/"+file.Name())))...)
	}
	return names
}

func TestAModuleHoldsOneKernel(t *testing.T) {
	for _, kernel := range allKernels() {
		module := ptx(kernel)
		if got := kernelsIn(module); !slices.Equal(got, []string{kernel}) {
			t.Errorf("the module of %s holds %v", kernel, got)
		}
		if *modulesDir != "" {
			if err := os.WriteFile(filepath.Join(*modulesDir, kernel+".ptx"), module, 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
}
