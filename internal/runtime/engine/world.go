package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// A world is a tree as one decision sees it. It notes each session that the
// decision looks at, since the commit must find them all unchanged.
type world struct {
	*tree
	now     time.Time
	creator string
	touched []touch
}

// A touch is a session that a decision looked at, and its seq at that moment.
type touch struct {
	session *cachedSession
	seq     int64
}

// A readError unwinds a decision whose lookup failed.
type readError struct{ error }

// A panicError is a decision that met something impossible. It never commits.
type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprintf("%v\n%s", p.value, p.stack) }

// run decides a command. After a fault, the states may be half changed.
func (w *world) run(o *op) (changes []*machine.Change, fault error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case readError:
			fault = value.error
		default:
			fault = &panicError{value: value, stack: debug.Stack()}
		}
	}()
	w.now, w.creator = time.Now(), o.creator
	if o.err = nil; o.command == nil {
		w.Session(o.session)
		return nil, nil
	}
	changes, o.err = o.command.decide(w, w.now.UTC().Truncate(time.Microsecond), o.session)
	return changes, nil
}

func must(err error) {
	// Neither is an outage. A log that is gone was deleted by another node, and a panic
	// has the state read anew.
	if errors.Is(err, event.ErrUnreadable) || errors.Is(err, event.ErrNotFound) {
		panic(err)
	}
	if err != nil {
		panic(readError{err})
	}
}

func (w *world) Session(id string) *machine.State {
	c := w.sessions[id]
	if c == nil {
		c = &cachedSession{id: id}
		w.sessions[id] = c
	}
	for _, seen := range w.touched {
		if seen.session == c {
			return c.state
		}
	}
	if !c.current {
		must(c.load(w.tree, w.creator))
		w.wakeAll()
	}
	c.used = w.now
	w.touched = append(w.touched, touch{session: c, seq: c.state.Seq})
	return c.state
}

func (w *world) Peek(id string) *machine.State {
	checked := len(w.touched)
	state := w.Session(id)
	w.touched = w.touched[:checked]
	return state
}

func (w *world) Record(s *machine.State, key string) []byte {
	if data, known := w.sessions[s.ID].records.lookup(key); known {
		return data
	}
	return w.Value(s, key)
}

func (w *world) Value(s *machine.State, key string) []byte {
	c := w.sessions[s.ID]
	for _, b := range []*batch{w.open, w.flight} {
		if write := b.find(c); write != nil && write.Put[key] != nil {
			return write.Put[key]
		}
	}
	data, err := w.engine.get(context.Background(), s.Log, key)
	must(err)
	return data
}

func (w *world) Event(s *machine.State, seq int64) event.Body {
	c := w.sessions[s.ID]
	for _, b := range []*batch{w.open, w.flight} {
		if write := b.find(c); write != nil && seq > write.Expect && seq <= write.Expect+int64(len(write.events)) {
			return write.events[seq-write.Expect-1].Body
		}
	}
	events, err := c.feed.Read(context.Background(), seq-1, 1)
	must(err)
	return events[0].Body
}

func (w *world) Policy(agent string) (machine.Policy, bool) { return w.engine.Policy(agent) }
