package gl

import (
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/tadpole/tadpole/device"
	"github.com/tadpole/tadpole/kernels/gl/internal/opengl"
	"github.com/tadpole/tadpole/shape"
)

//go:embed shaders
var shaderFiles embed.FS

var shaders = sync.OnceValues(func() (*template.Template, error) { return template.ParseFS(shaderFiles, "shaders/*") })

// A variant is one program: a shader, and its traits if they are compiled in.
type variant struct {
	shader      string
	specialized bool
	traits      traits
}

// program compiles a variant on its first use.
func (d *gpu) program(v variant) (opengl.Program, error) {
	if p, ok := d.programs[v]; ok {
		return p, nil
	}
	source, err := v.source()
	if err != nil {
		return 0, err
	}
	p, err := d.context.Compile(source)
	if err != nil {
		return 0, fmt.Errorf("compiling the %s shader: %w", v.shader, err)
	}
	d.programs[v] = p
	return p, nil
}

func (v variant) source() (string, error) {
	var vectors []string
	if v.specialized {
		for _, t := range v.traits.vectors() {
			vectors = append(vectors, fmt.Sprintf("uvec4(%d, %d, %d, %d)", t[0], t[1], t[2], t[3]))
		}
	}
	all, err := shaders()
	if err != nil {
		return "", err
	}
	var source strings.Builder
	err = all.ExecuteTemplate(&source, v.shader+".comp", struct{ Constants, Traits string }{constants(), strings.Join(vectors, ", ")})
	return source.String(), err
}

// constants defines the numbers that Go and the shaders share, in a fixed order so that the driver's
// cache knows the text again.
func constants() string {
	values := map[string]int{
		"THREADS": threads, "FIXED_ARGS": fixedArgs, "MAX_AXES": maxAxes, "MAX_TADS": maxTADs, "MAX_PARTIALS": maxPartials,
		"OUT": out, "X": x, "Y": y, "Z": z,
		"IMMEDIATE": immediate, "SAME": same, "FORWARD": forward, "BACKWARD": backward,
		"RANGE_PLANES": int(device.RangePlanes), "ALL_PLANES": int(device.AllPlanes),
	}
	for _, dtype := range shape.DTypes() {
		values[strings.ToUpper(dtype.String())] = int(dtype)
	}
	for stat := device.Mean; stat < device.Count; stat <<= 1 {
		values[strings.ToUpper(stat.String())] = int(stat)
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(&text, "#define %s %d\n", name, values[name])
	}
	return text.String()
}
