package cuda

import "embed"

// The files are written by "make ptx", one module from each .cu file.
//
//go:embed ptx/*.ptx
var modules embed.FS

// ptx returns a module's text, or nil if there is no such module.
func ptx(module string) []byte {
	text, _ := modules.ReadFile("ptx/" + module + ".ptx")
	return text
}
