package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/store"
)

const (
	lease = 1500 * time.Millisecond
	// hop is the usual time to the store, or back.
	hop = 3 * time.Millisecond
)

var errStore = errors.New("the connection to the store broke")

// A node is one run of a process. It is the store and the bus of its runtime.
type node struct {
	*world
	name  string
	place int
	skew  skew
	// unskewed has the events that it has read, by log and place, in its own time. It reads most of them many times.
	unskewed map[[2]int64][]byte
	// rt is nil until it has started.
	rt    *steerway.Runtime
	life  context.Context
	crash context.CancelCauseFunc
	// leaving says that it has crashed or is shutting down.
	frozen, leaving bool
	// cutOff is until when most or all of its calls of the store fail.
	cutOff time.Duration

	outbox   [][]byte
	arriving [][][]byte
	inbox    chan []byte
}

var _ store.Outbox = (*node)(nil)

func (n *node) String() string {
	if n == nil {
		return ""
	}
	return n.name
}

func (w *world) start(place int) {
	n := &node{world: w, name: w.newID(string(rune('A' + place))), place: place, skew: w.drawSkew()}
	n.inbox, n.unskewed = make(chan []byte, 256), map[[2]int64][]byte{}
	n.life, n.crash = context.WithCancelCause(w.ctx)
	w.nodes[place] = n
	config := steerway.Config{
		Store: n, Agents: []steerway.Agent{n.agent(), {Name: outside, External: true, QuestionTimeout: w.questionTimeout}},
		Lease: lease, Logger: slog.New(slog.DiscardHandler),
		Limits: steerway.Limits{Depth: 2, Concurrency: pick(w, 1, 2, 0, 0)},
	}
	w.routines.Go(func() {
		rt, err := steerway.New(config)
		if err != nil {
			w.locked(func() { w.post(nil, "start again", time.Second, func() { w.start(place) }) })
			return
		}
		w.locked(func() { n.rt = rt })
		n.routines.Go(func() { n.takeWork(rt) })
		<-n.life.Done()
		_ = rt.Close() // it can no longer reach the store
	})
}

// query is a call of the store that may fail, and whose answer may be stale.
func query[T any](ctx context.Context, n *node, label string, do func() (T, error)) (T, error) {
	return await(ctx, n, label, hop, func(answer func(T, error)) {
		if n.fails(n.weather.failedReads) {
			n.reach(n, "a failed read")
			answer(*new(T), errStore)
			return
		}
		value, err := do()
		n.reply(func() { answer(value, err) })
	})
}

func (n *node) fails(p float64) bool {
	return n.chance(p) || !n.healed && n.now() < n.cutOff && n.chance(n.weather.outage)
}

func (n *node) reply(answer func()) {
	if n.frozen || n.chance(0.3) {
		n.after(n.delay(hop), n, "answer", answer)
	} else {
		answer()
	}
}

func (n *node) Commit(ctx context.Context, txs [][]store.Write) ([]error, error) {
	txs = each(txs, func(tx []store.Write) []store.Write { return each(tx, n.skew.write) })
	var parts []string
	for _, w := range slices.Concat(txs...) {
		parts = append(parts, fmt.Sprintf("%s@%d+%d", w.Head.ID, w.Expect, len(w.Events)))
	}
	slices.Sort(parts)
	label := "commit " + strings.Join(parts, " ")
	return await(ctx, n, label, hop, func(answer func([]error, error)) {
		if n.life.Err() != nil && n.chance(0.5) {
			return // it had not left the node yet
		}
		if !n.fails(n.weather.failedCommits) {
			refused := n.apply(txs)
			if n.chance(n.weather.strikesAtCommit) {
				n.strike(n)
			}
			n.reply(func() { answer(refused, nil) })
			return
		}
		switch n.dice.IntN(3) {
		case 0:
			n.reach(n, "a failed commit")
		case 1:
			n.reach(n, "a commit that only seems to fail")
			n.apply(txs)
			// The longer it stays in doubt, the more has happened by the time it is repeated.
			if n.chance(5 * n.weather.strikesAtCommit) {
				n.strike(n)
			}
		case 2:
			n.reach(n, "a late commit")
			n.after(n.upTo(pick(n.world, 20*time.Millisecond, 500*time.Millisecond, 2*lease)), nil, "late "+label, func() { n.apply(txs) })
		}
		n.reply(func() { answer(nil, errStore) })
	})
}

func (n *node) apply(txs [][]store.Write) []error {
	refused, err := n.db.Commit(n.ctx, txs)
	if !n.require(err == nil, "the store refused a commit: %v", err) {
		return make([]error, len(txs))
	}
	for i, tx := range txs {
		if refused[i] == nil {
			n.audit(n, tx)
		} else {
			n.reach(n, "a conflict")
		}
	}
	return refused
}

func (n *node) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	// Steps with one label run in an order that is Go's choice.
	label := fmt.Sprint("poll ", q.Agents, " ", q.Limit)
	if q.IDs != nil {
		label = "heads " + strings.Join(slices.Sorted(slices.Values(q.IDs)), " ")
	}
	q.DueBy = n.skew.time(q.DueBy)
	heads, err := query(ctx, n, label, func() ([]store.Head, error) { return n.db.Heads(ctx, q) })
	return each(heads, (-n.skew).head), err
}

func (n *node) Waking(ctx context.Context, q store.WakeQuery) ([]store.Head, error) {
	q.By, q.After.Time = n.skew.time(q.By), n.skew.time(q.After.Time)
	heads, err := query(ctx, n, "timers", func() ([]store.Head, error) { return n.db.Waking(ctx, q) })
	return each(heads, (-n.skew).head), err
}

// sessionOf stands in for a log's id, which is random, in labels.
func (n *node) sessionOf(log int64) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, b := range n.books {
		if b.head.Log == log {
			return id
		}
	}
	return ""
}

func (n *node) Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	label := fmt.Sprintf("read %s@%d", n.sessionOf(log), after)
	events, err := query(ctx, n, label, func() ([][]byte, error) { return n.db.Read(ctx, log, after, limit, maxBytes) })
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, data := range events {
		at := [2]int64{log, after + int64(i)}
		if n.unskewed[at] == nil {
			n.unskewed[at] = (-n.skew).json(data)
		}
		events[i] = n.unskewed[at]
	}
	return events, err
}

func (n *node) Get(ctx context.Context, log int64, key string) ([]byte, error) {
	value, err := query(ctx, n, "get "+n.sessionOf(log), func() ([]byte, error) { return n.db.Get(ctx, log, key) })
	return (-n.skew).json(value), err
}

func (n *node) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	_, err := query(ctx, n, "renew", func() (any, error) { return nil, n.db.Renew(ctx, owner, ttl) })
	return err
}

func (n *node) Changes(ctx context.Context, after int64, prefix string, limit int) ([]store.Change, int64, error) {
	type page struct {
		changes []store.Change
		next    int64
	}
	got, err := query(ctx, n, fmt.Sprint("changes @", after), func() (p page, err error) {
		p.changes, p.next, err = n.db.Changes(ctx, after, prefix, limit)
		return p, err
	})
	return each(got.changes, (-n.skew).change), got.next, err
}

func (n *node) ChangeRange(ctx context.Context) (start, end int64, err error) {
	both, err := query(ctx, n, "range of changes", func() (both [2]int64, err error) {
		both[0], both[1], err = n.db.ChangeRange(ctx)
		return both, err
	})
	return both[0], both[1], err
}

// No change lives long enough to expire here, and no reader has a name, so the rest of the
// outbox needs no faults.

func (n *node) ExpireChanges(ctx context.Context, age time.Duration) error {
	return n.db.ExpireChanges(ctx, age)
}

func (n *node) SaveCursor(ctx context.Context, reader string, cursor int64) error {
	return n.db.SaveCursor(ctx, reader, cursor)
}

func (n *node) SavedCursor(ctx context.Context, reader string) (cursor int64, found bool, err error) {
	return n.db.SavedCursor(ctx, reader)
}

func (n *node) ClaimReader(ctx context.Context, reader, owner string) (claimed bool, err error) {
	return n.db.ClaimReader(ctx, reader, owner)
}

func (*node) Close() error { return nil }

func (n *node) Publish(message []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.require(len(message) <= store.MaxBusMessage, "a message of %d bytes is too large for the bus", len(message))
	if n.outbox = append(n.outbox, slices.Clone(message)); len(n.outbox) == 1 && n.life.Err() == nil {
		n.post(n, "publish", hop, n.broadcast)
	}
}

func (n *node) broadcast() {
	for _, to := range n.nodes {
		if n.chance(n.weather.lostNotes) {
			n.reached["a lost notification"]++
			continue
		}
		to.arriving = append(to.arriving, n.outbox)
		if to == n {
			to.hear()
		} else {
			n.after(n.delay(hop), to, "hear", to.hear)
		}
	}
	n.outbox = nil
}

func (n *node) hear() {
	for _, message := range n.arriving[0] {
		select {
		case n.inbox <- message:
		default:
		}
	}
	n.arriving = n.arriving[1:]
}

func (n *node) Listen(ctx context.Context, receive func([]byte)) {
	receive(nil)
	for {
		select {
		case message := <-n.inbox:
			receive(message)
		case <-ctx.Done():
			return
		}
	}
}
