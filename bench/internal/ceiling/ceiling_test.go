package ceiling

import (
	"bytes"
	"testing"
)

func TestEveryStrategyWritesAllAndOnlyItsOutputs(t *testing.T) {
	for _, s := range strategies(true, true) {
		for _, sizes := range [][2]int{{0, 5000}, {3 << 20, 70000}, {1000, 3 << 20}, {9000, 9000}} {
			for calls := 1; calls <= 2; calls++ {
				memory := bytes.Repeat([]byte{1}, 2*sizes[1]+3*unit)
				first, second := memory[unit:][:sizes[1]], memory[2*unit+sizes[1]:][:sizes[1]]
				reads, read := trim([][]byte{make([]byte, sizes[0]), make([]byte, sizes[0])})
				writes, written := trim([][]byte{first, second})
				outputs := [...][]byte{writes[0], writes[1]}
				m := Mover{threads: 3, pieces: cut(reads, writes, read, written, 3), fill: newFill(4), strategy: s}
				m.Time(calls)
				inside := bytes.Count(outputs[0], []byte{0}) + bytes.Count(outputs[1], []byte{0})
				if all := bytes.Count(memory, []byte{0}); inside != written || all != written || written < 2*(sizes[1]-unit-line) {
					t.Errorf("%+v on %v: wrote %d bytes, %d of them in the outputs; want %d", s, sizes, all, inside, written)
				}
				for _, p := range m.pieces {
					read -= len(p.src)
				}
				if read != 0 {
					t.Errorf("%v: the pieces leave %d bytes unread", sizes, read)
				}
			}
		}
	}
}

func TestEveryStrategyWritesTheShareOfZerosInPlace(t *testing.T) {
	for _, s := range strategies(true, true) {
		for zeros := range 5 {
			buffers, size := trim([][]byte{bytes.Repeat([]byte{1}, 10000)})
			s.move(piece{buffers[0], buffers[0]}, newFill(zeros))
			if bytes.Contains(buffers[0], []byte{1}) || bytes.Count(buffers[0], []byte{0}) != size*zeros/4 || zeroLines(buffers) != zeros {
				t.Errorf("%+v did not write %d lines of zeros in 4", s, zeros)
			}
		}
	}
}
