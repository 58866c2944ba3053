//go:build !amd64

package ceiling

func strategies(_, _ bool) []strategy { return []strategy{{portable: true}} }

func (strategy) move(p piece, f *fill) { movePortably(p, f) }
