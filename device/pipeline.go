package device

import (
	"github.com/tadpole/tadpole/memory"
	"github.com/tadpole/tadpole/shape"
)

// A pipeline moves the pieces of one op through the lanes in turn. While the host packs one piece
// and unpacks another, the device uploads, computes and downloads those between.
type pipeline struct {
	router *Router
	unit   *unit
	chunk  int
	slots  [memory.Lanes]slot
	wrote  bool
}

// A slot is a lane and the piece that it is carrying.
type slot struct {
	lane   *memory.Lane
	pinned []byte
	block  memory.Block // laid out as pinned is

	busy   bool
	more   bool                   // the piece is to be merged into a summary
	piece  Op                     // as it came, on the caller's memory
	staged Op                     // as the device runs it
	unpack [shape.MaxOperands]*Op // copies from pinned memory to the caller's outputs
}

func (p *pipeline) run(op *Op, lanes *[memory.Lanes]memory.Lane) (err error) {
	m := p.unit.memory
	slots := p.slots[:min(memory.Lanes, (max(stagedSize(op), 1)+p.chunk-1)/p.chunk)]
	// All memory is taken first, so that a lack of it is found before anything is written.
	for i := range slots {
		s := &slots[i]
		s.lane = &lanes[i]
		if s.pinned, err = s.lane.Pinned(p.chunk); err != nil {
			return err
		}
		if isTransfer(op) {
			continue
		}
		if s.block, err = s.lane.Alloc(p.chunk); err != nil {
			return err
		}
		defer m.Free(s.block)
	}
	// Queued work may be producing the resident operands, or using the blocks' last life.
	if err := m.Sync(memory.Main); err != nil {
		return err
	}

	// The lanes must be left idle, also when a mapped file faults and the caller recovers. If a wait
	// fails the device is lost, which the next call reports.
	defer func() {
		for i := range slots {
			if slots[i].busy {
				_ = slots[i].lane.Wait()
			}
		}
	}()

	next := 0
	excess := func(piece *Op) int { return stagedSize(piece) - p.chunk }
	err = op.Split(excess, func(piece *Op, more bool) error {
		s := &slots[next%len(slots)]
		next++
		if err := p.collect(s); err != nil {
			return err
		}
		s.piece.Set(piece)
		s.more = more
		return p.send(s)
	})
	for i := 0; i < len(slots) && err == nil; i++ {
		err = p.collect(&slots[(next+i)%len(slots)])
	}
	return partialIf(p.wrote, err)
}

// isTransfer reports whether op is a plain copy between the host and one run of resident memory,
// which needs no kernel. Split and pack keep a run a run.
func isTransfer(op *Op) bool {
	out, x := &op.Args[Out], &op.Args[X]
	if !op.isMove() || (out.Home == nil) == (x.Home == nil) {
		return false
	}
	resident, host := Out, X
	if out.Home == nil {
		resident, host = X, Out
	}
	run, finer := 1, 0
	for a := op.Loop.Rank - 1; a >= 0; a-- {
		if axis := &op.Loop.Axes[a]; axis.Len > 1 {
			if axis.Stride[resident] != run || axis.Stride[host] <= finer {
				return false
			}
			run, finer = run*axis.Len, axis.Stride[host]
		}
	}
	return true
}

// send packs a piece's inputs and queues its upload, its kernel and its download.
func (p *pipeline) send(s *slot) error {
	op, m := &s.staged, p.unit.memory
	op.Set(&s.piece)
	op.Stream, s.busy = s.lane.Stream, true
	direct := s.block.Size == 0

	type transfer struct {
		pinned []byte
		block  memory.Block
		offset int
	}
	var downloads [shape.MaxOperands]transfer
	used := 0
	for i := range op.Args {
		arg, size := &op.Args[i], op.Bytes(i)
		if !arg.IsTensor() || arg.Home != nil {
			continue
		}
		t := transfer{s.pinned[used : used+size], s.block, used}
		if other := Out + X - i; direct {
			t.block, t.offset = op.Args[other].Block, op.Loop.Offset[other]*arg.DType.Size()
		}
		move := op.pack(i, memory.Place{Host: s.pinned}, used/arg.DType.Size())
		arg.Place = memory.Place{Home: m, Block: s.block}
		used += aligned(size)
		switch {
		case size == 0:
			move.Recycle()
		case op.Writes(i):
			s.unpack[i], downloads[i] = move, t
		default:
			err := p.router.config.Host.Run(move)
			move.Recycle()
			if err == nil {
				err = s.lane.Upload(t.block, t.offset, t.pinned)
			}
			if err != nil {
				return err
			}
		}
	}
	if !direct {
		op.Loop.Simplify(op.Lead())
		if err := m.Do(func() error { return p.unit.device.Run(op) }); err != nil {
			return err
		}
	}
	p.wrote = p.wrote || s.piece.Args[Out].Home != nil
	for _, t := range downloads {
		if t.pinned != nil {
			if err := s.lane.Download(t.pinned, t.block, t.offset); err != nil {
				return err
			}
		}
	}
	return nil
}

// collect waits for a slot's piece, and gives its outputs to the caller.
func (p *pipeline) collect(s *slot) error {
	if !s.busy {
		return nil
	}
	s.busy = false
	if err := s.lane.Wait(); err != nil {
		return err
	}
	p.wrote = true
	if s.more {
		s.merge()
	}
	for i, move := range s.unpack {
		if move == nil {
			continue
		}
		s.unpack[i] = nil
		if !s.more {
			if err := p.router.config.Host.Run(move); err != nil {
				return err
			}
		}
		move.Recycle()
	}
	return nil
}

// merge adds the downloaded summary of a piece to that of the pieces before it.
func (s *slot) merge() {
	// The staged loop has been simplified, so its axes no longer match the piece's. Packing the
	// piece again finds the same places in pinned memory.
	part, used := &s.staged, 0
	part.Set(&s.piece)
	for i := range part.Args {
		size := part.Bytes(i)
		part.pack(i, memory.Place{Host: s.pinned}, used/part.Args[i].DType.Size()).Recycle()
		used += aligned(size)
	}
	s.piece.MergeSummary(part)
}
