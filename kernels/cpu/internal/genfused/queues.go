package main

// serveQueues takes the next items of the sweep's queues. It spoils the accumulator.
func (w *writer) serveQueues() {
	w.serve("Sweep_Fetches", "Fetch__size", func() {
		far, fetched := w.newLabel("far"), w.newLabel("fetched")
		w.branchIfZero(sweep, "Sweep_Near", far)
		w.prefetch(1)
		w.goTo(fetched)
		w.out.label(far)
		w.prefetch(2)
		w.out.label(fetched)
	})
	if !w.streams {
		return
	}
	w.serve("Sweep_Backlog", backlogBytes, func() {
		w.read(t, sweep, "Sweep_Shift")
		w.add(t, p, 1)
		lines := firstRegisters(backlogBytes / w.bytes)
		for i, x := range lines {
			w.load(x, at(p, i*w.bytes))
		}
		for i, x := range lines {
			w.store(at(t, i*w.bytes), x, true)
		}
	})
}

// serve writes a loop over the items that are due in a queue. The body finds each at p, and may spoil t and u.
func (w *writer) serve(queue string, itemSize any, body func()) {
	item, served := w.newLabel("item"), w.newLabel("served")
	w.branchIfZero(sweep, queue+"+Queue_Pace", served)
	w.read(p, sweep, queue+"+Queue_Next")
	w.read(q, sweep, queue+"+Queue_Pace")
	w.add(q, p, 1)
	w.read(u, sweep, queue+"+Queue_End")
	w.branch(q, "<=", u, item)
	w.branch(u, "<=", p, served)
	w.offset(q, u, 0)
	w.out.label(item)
	body()
	w.offset(p, p, itemSize)
	w.branch(p, "<", q, item)
	w.write(sweep, queue+"+Queue_Next", p)
	w.out.label(served)
}
