package rows

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/row"
	"github.com/tadpole/tadpole/kernels/cpu/internal/carry"
	"github.com/tadpole/tadpole/kernels/cpu/internal/fused"
	"github.com/tadpole/tadpole/kernels/cpu/internal/recipe"
	"github.com/tadpole/tadpole/kernels/cpu/internal/tile"
	"github.com/tadpole/tadpole/shape"
)

// A pooler reduces the tokens of one row at a time.
type pooler struct {
	plan    *plan
	carrier *carry.Carrier
	*recipe.Pooling
	columns int
	move    *carry.Move

	sweep    fused.Sweep
	views    [2]fused.View
	divisor  uint64
	maskMove carry.Move
	real     []tokenRange

	// The lines of as many tokens as are taken at a time. Any start of the first list is whole tokens.
	inOrder, woven fetchList
	listed         int // the tiler's shape when they were listed

	// Tokens and masks that cannot be read where they lie come through these.
	raw, converted []uint64
}

// A tokenRange is some real tokens that follow one another.
type tokenRange struct{ first, n int }

func (t *tiler) pool(f *frame, s *task) {
	p := &t.pooler
	p.plan, p.carrier, p.Pooling, p.columns, p.move = t.plan, &t.carrier, s.Pool, t.columns, &s.move
	p.sweep.Views, p.sweep.End, p.sweep.Fetches, p.sweep.Near = &p.views[0], t.columns, fused.Queue{}, t.sweep.Near
	staged := max(t.columns, tile.UsualBytes/4) + fused.Overrun/8
	p.raw, p.converted = resized(p.raw, staged), resized(p.converted, staged)
	p.real = resized(p.real, t.plan.tokens.Len/2+1)

	if prefetches(&t.carrier.Route) && p.listed != t.shape {
		p.listed = t.shape
		p.listTokens()
	}

	offset := func(i row.Operand, r int) int {
		if r == t.rows {
			return t.cursor.offsets[i]
		}
		strides, outer := &t.plan.tiles.strides[i], r/t.lens[tile.RowAxis]
		plane := t.offsets[i] + outer/t.lens[1]*strides[0] + outer%t.lens[1]*strides[1]
		return plane + r%t.lens[tile.RowAxis]*strides[tile.RowAxis]
	}
	result, next := &f.views[s.To], offset(p.Operand, 0)
	for r := range t.rows {
		p.real = p.real[:0]
		if p.Mask != row.NoMask {
			p.findReal(offset(p.Mask, r))
		} else if t.plan.tokens.Len > 0 {
			p.real = append(p.real, tokenRange{0, t.plan.tokens.Len})
		}
		tokens := next
		next = offset(p.Operand, r+1)
		p.reduce(unsafe.Add(result.Start, r*result.Stride), f.homes[p.Second], f.homes[p.Third], tokens, next)
	}
	p.views = [2]fused.View{}
}

// collect returns n tokens of an operand, from the first on, as gapless rows of a dtype.
func (p *pooler) collect(
	i row.Operand, offset int, r tokenRange, columns int, as shape.DType, m *carry.Move,
) unsafe.Pointer {
	stride := p.plan.tokens.Stride[i]
	lens, strides := tile.Box{1, 1, r.n, columns}, tile.Box{0, 0, stride, p.plan.tiles.strides[i][tile.RunAxis]}
	from := p.plan.args[i].Patch(offset+r.first*stride, lens, strides)
	return p.carrier.Collect(&from, as, m, unsafe.Pointer(&p.raw[0]), unsafe.Pointer(&p.converted[0]))
}

// findReal lists the real tokens of a row.
func (p *pooler) findReal(offset int) {
	const piece = tile.UsualBytes / 4
	for first := 0; first < p.plan.tokens.Len; first += piece {
		n := min(piece, p.plan.tokens.Len-first)
		mask := tile.BytesAt(p.collect(p.Mask, offset, tokenRange{first, n}, 1, shape.Bool, &p.maskMove), n)
		for {
			mask = bytes.TrimLeft(mask, "\x00")
			if len(mask) == 0 {
				break
			}
			count := bytes.IndexByte(mask, 0)
			if count < 0 {
				count = len(mask)
			}
			p.real, mask = append(p.real, tokenRange{first + n - len(mask), count}), mask[count:]
		}
	}
}

// reduce pools the real tokens of the row at an offset into total. next is the offset of the row that follows.
func (p *pooler) reduce(total, second, third unsafe.Pointer, offset, next int) {
	size := p.columns * p.DType.Size()
	if len(p.real) == 0 {
		clear(tile.BytesAt(total, size))
		return
	}
	if p.Mode == row.PoolMean {
		p.mean(total, second, third, offset, next)
		return
	}
	one := tokenRange{p.real[0].first, 1}
	if last := p.real[len(p.real)-1]; p.Mode == row.PoolLast {
		one.first = last.first + last.n - 1
	}
	copy(tile.BytesAt(total, size), tile.BytesAt(p.collect(p.Operand, offset, one, p.columns, p.DType, p.move), size))
	if p.Mode == row.PoolMax {
		for _, r := range p.real {
			p.take(total, offset, next, r)
		}
	}
}

func (p *pooler) mean(first, second, third unsafe.Pointer, offset, next int) {
	size, count := p.columns*p.DType.Size(), 0
	carry := func(to, from unsafe.Pointer, done int) {
		if count == done { // which is the first time
			clear(tile.BytesAt(to, size))
		}
		p.run(p.Take, to, fused.View{Start: from}, 1)
		clear(tile.BytesAt(from, size))
	}
	clear(tile.BytesAt(first, size))
	for _, r := range p.real {
		for r.n > 0 {
			n := min(r.n, row.TokenRun-count%row.TokenRun)
			p.take(first, offset, next, tokenRange{r.first, n})
			r, count = tokenRange{r.first + n, r.n - n}, count+n
			if count%row.TokenRun == 0 {
				carry(second, first, row.TokenRun)
			}
			if count%(row.TokenRun*row.TokenRun) == 0 {
				carry(third, second, row.TokenRun*row.TokenRun)
			}
		}
	}
	// A sum that has had no terms is +0, and adding that changes nothing, since no sum is ever -0.
	if count >= row.TokenRun {
		p.run(p.Take, first, fused.View{Start: second}, 1)
	}
	if count >= row.TokenRun*row.TokenRun {
		p.run(p.Take, first, fused.View{Start: third}, 1)
	}
	divisor := unsafe.Pointer(&p.divisor)
	if p.DType == shape.Float32 {
		*(*float32)(divisor) = float32(count)
	} else {
		*(*float64)(divisor) = float64(count)
	}
	p.run(p.Divide, first, fused.View{Start: divisor}, 1)
}

func (p *pooler) run(code []fused.Instruction, total unsafe.Pointer, terms fused.View, n int) {
	p.views[recipe.Total], p.views[recipe.Term], p.sweep.Rows = fused.View{Start: total}, terms, n
	p.sweep.Run(code)
}

// isDirect reports whether tokens can be read where they lie.
func (p *pooler) isDirect() bool {
	return p.plan.args[p.Operand].DType == p.DType && p.plan.tiles.strides[p.Operand][tile.RunAxis] == 1
}

// batch returns how many tokens are taken at a time.
func (p *pooler) batch() int {
	if p.isDirect() {
		return tile.CeilDiv(sweptBytes, p.columns*p.DType.Size())
	}
	return max(tile.UsualBytes/4/p.columns, 1)
}

// take adds some tokens to a total, or takes their maximum with it.
func (p *pooler) take(total unsafe.Pointer, offset, next int, r tokenRange) {
	arg, stride := &p.plan.args[p.Operand], p.plan.tokens.Stride[p.Operand]
	size := p.columns * p.DType.Size()
	direct, most := p.isDirect(), p.batch()
	for r.n > 0 {
		part := tokenRange{r.first, min(r.n, most)}
		start := offset + part.first*stride
		last := start + max(stride, 0)*(part.n-1) + p.columns - 1
		terms := fused.View{Start: arg.At(start), Stride: stride * arg.Size}
		switch {
		case !direct:
			terms = fused.View{Start: p.collect(p.Operand, offset, part, p.columns, p.DType, p.move), Stride: size}
			if terms.Start == arg.At(start) { // which is a single column
				terms.Start = p.padded(terms.Start, part.n*size)
			}
		case p.columns%fused.Unit == 0 || p.plan.mayOverrun(p.Operand, last):
		case stride > 0 && part.n > 1:
			most = part.n / 2
			continue
		default:
			part.n, terms.Start = 1, p.padded(terms.Start, size)
		}
		if prefetches(&p.carrier.Route) {
			p.fetchAfter(part, offset, next)
		}
		p.run(p.Take, total, terms, part.n)
		p.sweep.Fetches.Pace = 0
		r = tokenRange{r.first + part.n, r.n - part.n}
	}
}

// padded returns a copy of some bytes, which a sweep may overrun.
func (p *pooler) padded(src unsafe.Pointer, n int) unsafe.Pointer {
	dst := unsafe.Pointer(&p.raw[0])
	copy(tile.BytesAt(dst, n), tile.BytesAt(src, n))
	return dst
}

func (p *pooler) listTokens() {
	size, lens := p.plan.args[p.Operand].Size, tile.Box{1, 1, p.batch(), p.columns}
	strides := tile.Box{0, 0, p.plan.tokens.Stride[p.Operand], p.plan.tiles.strides[p.Operand][tile.RunAxis]}
	p.inOrder.add(0, size, lens, strides, false)
	p.inOrder.sort()
	p.woven.add(0, size, lens, strides, true)
	p.woven.sort()
}

// fetchAfter has the sweep over some tokens prefetch the real ones that come next. After a row's last, those are
// taken to be the next row's first.
func (p *pooler) fetchAfter(taken tokenRange, offset, next int) {
	end, batch := taken.first+taken.n, p.batch()
	i, _ := slices.BinarySearchFunc(p.real, end, func(r tokenRange, end int) int { return r.first + r.n - 1 - end })
	start, n := next, min(batch, p.plan.tokens.Len)
	if i < len(p.real) {
		first := max(p.real[i].first, end)
		start, n = offset+first*p.plan.tokens.Stride[p.Operand], min(batch, p.real[i].first+p.real[i].n-first)
	}
	list := &p.inOrder
	if n == batch && p.carrier.Route.Weave {
		list = &p.woven
	}
	count := tile.CeilDiv(len(list.fetches)*n, batch)
	p.sweep.Bases[0], p.sweep.Fetches = uintptr(p.plan.args[p.Operand].At(start)), list.queue(count)
	p.sweep.Fetches.Pace = tile.CeilDiv(count, turns(taken.n, p.columns)) * fetchSize
}
