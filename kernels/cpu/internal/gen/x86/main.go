// X86 writes the AVX2 and AVX-512 loops of package simd, with avo.
//
// avo writes one file in a run, so a second run, with the argument colour, writes the loops that finish JPEG images.
//
// Go's assembler puts the destination last and the sources in reverse: VSUBPS(b, a, dst) is a - b.
package main

import (
	"bytes"
	"errors"
	"log"
	"os"
	"regexp"
	"slices"

	. "github.com/mmcloughlin/avo/build"

	"github.com/tadpole/tadpole/kernels/cpu/internal/gen/loops"
)

var install, section = loops.Install, loops.Section

func main() {
	if slices.Contains(os.Args[1:], "colour") {
		avx2.colourLoops()
		loops.Colour.Write("amd64", assemble())
	} else {
		simdLoops()
		loops.Simd.Write("amd64", assemble())
	}
}

func simdLoops() {
	section("Shared", func() {
		avx2.narrowingConversions()
		avx2.wideIntegers()
		avx2.spreads()
		splats()
		shortRuns()
		flipSigns()
		prefixes()
		shortPrefixes()
		pickBits()
		transposes()
		shuffle()
		fence()
		bounds()
		shuffleFetching()
	})
	for _, v := range []isa{avx2, avx512} {
		section(v.name, func() {
			v.comparisons()
			v.unpack()
			v.oneHot()
			v.resampling()
			v.wideningConversions()
			v.saturations()
			v.reversals()
			v.lineMovers()
			v.sums()
			v.byteSums()
			v.keys()
			v.scores()
		})
	}
	section("Popcount", popcountScores)
	section("VNNI", vnniScores)
}

// function starts a loop, and declares it in Go.
func function(name, params string) string { return functionWithResult(name, params, "") }

func functionWithResult(name, params, result string) string {
	TEXT(name, NOSPLIT, "func("+goTypes.ReplaceAllString(params, "uintptr")+")"+result)
	loops.Declare(name, params, result)
	return name
}

// goTypes are the types that avo need only know as a word.
var goTypes = regexp.MustCompile(`unsafe\.Pointer|\*[\w\[\]]+|Mode`)

// assemble has avo give the loops their registers, and returns their text.
func assemble() []byte {
	const scratch = "avo.s"
	os.Args = []string{os.Args[0], "-out", scratch}
	Generate()
	assembly, err := os.ReadFile(scratch)
	if err := errors.Join(err, os.Remove(scratch)); err != nil {
		log.Fatal(err)
	}
	// Short of registers, avo would quietly take ones that only AVX-512 has.
	for _, text := range bytes.Split(assembly, []byte("\nTEXT "))[1:] {
		name, _, _ := bytes.Cut(text, []byte("("))
		if !bytes.HasSuffix(name, []byte(avx512.name)) && highRegister.Match(text) {
			log.Fatalf("%s needs more than 16 vector registers", name)
		}
	}
	_, body, _ := bytes.Cut(assembly, []byte("\n\n")) // less avo's own header
	return body
}

var highRegister = regexp.MustCompile(`\b[XY](1[6-9]|[23]\d)\b`)
