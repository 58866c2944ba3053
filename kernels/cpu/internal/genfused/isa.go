package main

const (
	unit = 16 // fused.Unit
	line = 64 // the bytes in a cache line

	backlogBytes = 256 // fused.BacklogBytes
)

// A word is a general register, named by what it holds.
type word int

const (
	sweep     word = iota // the fused.Sweep
	views                 // its views
	first                 // its first instruction
	current               // the instruction that is running
	rowIndex              // the row that it is on
	column                // the first element in the accumulator
	end                   // the column at which rows end
	constants             // the address of the constants
	reach                 // the column that a whole accumulator may reach
	p                     // the address of an operand
	q                     // and of another
	u                     // anything, briefly
	t                     // the same
)

// A vector is a register, or what one could be loaded from.
type vector struct {
	kind vectorKind
	n    int  // the register's number, or an offset in bytes
	base word // of memory
}

type vectorKind int

const (
	zero vectorKind = iota
	register
	memory
	constant
)

func reg(n int) vector { return vector{kind: register, n: n} }

func at(base word, offset int) vector { return vector{memory, offset, base} }

// registers describes an instruction set's vector registers.
type registers struct {
	name        string
	bytes       int  // in each
	accumulator int  // how many hold it, from register 0 on
	spare       int  // how many follow; the set may spoil all but four in where, toBytes, toBits and pick
	streams     bool // it has stores that go past the cache
}

// An isa is an instruction set. The destination comes first, and is a register unless it says otherwise.
type isa interface {
	registers() registers
	setWidth(bytes int) // of the floats in the instructions that follow
	control
	arithmetic
}

// control is what an instruction set does with words. A field is an offset, by its name in go_asm.h.
type control interface {
	enter() // the body of fused.enter: it sets the words up to constants, but for column, and jumps to first
	leave()
	read(dst, base word, field string)
	write(base word, field string, from word)
	offset(dst, from word, by any) // dst = from + by
	add(dst, a word, scale int)    // dst += a*scale, where scale is a power of two
	subtract(dst, a word)
	mask(dst word, bits int)
	branch(a word, relation string, b word, label string) // on "<" or "<="
	branchIfZero(base word, field, label string)
	branchIfAny(a word, bits int, label string)
	goTo(label string)
	jump(field string) // to the address in a field of the current instruction

	// locate sets dst to the start of the current row in an operand, which is a field of the current
	// instruction. It spoils t.
	locate(dst word, operand string)
	// addColumn moves dst from the start of a row to the current column. It spoils t.
	addColumn(dst word, bitsPerElement int)
	// prefetch brings the four lines of the fused.Fetch at p into the cache of level 1 or 2. It spoils t and u.
	prefetch(level int)
}

// arithmetic is what an instruction set does with vectors. Ops and relations have their names in package fused.
type arithmetic interface {
	load(dst, from vector)
	splat(dst vector, from word)
	store(to, from vector, stream bool)
	storeFirst(to word, from vector)

	unary(op string, dst, a vector)     // Sqrt, Round, or exp's ToExponent
	binary(op string, dst, a, b vector) // Add, Sub, Mul, Div, Min, Max or And; dst is not b unless a is a register
	fma(dst, a, b, c vector)            // a*b + c; dst is not b
	// where sets dst to yes where the relation holds between the register a and b, and else to no.
	where(relation string, dst, a, b, yes, no vector)
	// slide moves a's second run of so many bytes to the start of dst.
	slide(dst, a vector, bytes int)

	// These are for float32. The first two store whole units, and may spoil them.
	toBytes(to vector, from []vector, centred, stream bool)
	toBits(to vector, from []vector, centred, little bool)
	pick(dst, from vector, stride int)
}
