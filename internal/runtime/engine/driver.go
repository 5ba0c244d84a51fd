package engine

// A tree's states belong to one goroutine at a time, its driver, which decides commands
// and reads the store when a decision needs that. Nobody waits to become the driver. A
// goroutine that finds one at work leaves it a task and goes on, so a slow read delays
// only the commands of its own tree, and their callers are free to give up. A tree with
// no task has no driver.

// post has the driver run a task, and starts a driver if there is none. It never blocks.
func (t *tree) post(task func()) {
	if t.claim(task) {
		t.startDriver(task)
	}
}

func (t *tree) startDriver(task func()) {
	go func() {
		GrowStack()
		t.drive(task, nil)
	}()
}

// claim reports whether the caller has become the driver, and must now run task itself.
// Otherwise the present driver will run it, unless it is nil.
func (t *tree) claim(task func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.driven {
		t.driven = true
		return true
	}
	if task != nil {
		t.tasks = append(t.tasks, task)
	}
	return false
}

// nextTask returns the waiting tasks as one. If there are none it returns nil, and the
// caller is no longer the driver.
func (t *tree) nextTask() func() {
	t.mu.Lock()
	defer t.mu.Unlock()
	tasks := t.tasks
	if t.tasks, t.driven = nil, len(tasks) > 0; !t.driven {
		return nil
	}
	return func() {
		for _, task := range tasks {
			task()
		}
	}
}

// handOver ends the caller's time as the driver, and starts another if tasks are waiting.
func (t *tree) handOver() {
	if task := t.nextTask(); task != nil {
		t.startDriver(task)
	}
}

// drive runs a task and all that follows from it. The caller has become the driver. If it
// has a command of its own, it drives only for as long as that serves the command.
func (t *tree) drive(task func(), own *op) {
	for task != nil {
		task()
		t.restartIfHalted()
		if t.flight == nil && !t.halted && !t.canCommit() {
			t.contention.End(t.engine.node, t.root) // nothing is left that could lose again
		}
		switch {
		case t.canCommit() && own != nil && isClosed(own.done):
			t.startDriver(func() {})
			return
		case t.canCommit():
			task = t.commit()
		case own != nil:
			t.handOver()
			return
		default:
			task = t.nextTask()
		}
	}
}

// commit stores the open batch. The caller is not the driver meanwhile, so that commands
// can be decided into the next batch. If it is the driver again afterwards, commit returns
// the task that lands the batch, and otherwise nil.
func (t *tree) commit() (land func()) {
	b := t.open
	t.open, t.flight = nil, b
	tx, yields := b.seal(t.engine.keepsTimers), t.contention.ShouldYield()
	t.handOver()
	if yields {
		t.contention.Yield(t.engine.closing)
	}
	err := t.engine.commit(tx, b.commit)
	land = func() { t.land(err) }
	if !t.claim(land) {
		return nil
	}
	return land
}
