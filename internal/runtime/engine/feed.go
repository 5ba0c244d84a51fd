package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
)

// The latest events stay in memory, for those who keep up.
const (
	recentEvents = 64
	recentBytes  = 256 << 10
)

// Feed is what has left the engine of one session: its stored events, the text
// being streamed, and the signal to its lease's owner. Readers pull from it, so
// none can slow the session.
type Feed struct {
	tree    *tree
	session string
	log     int64
	users   int // guarded by the tree's lock

	mu        sync.Mutex
	seq       int64
	recent    []published
	bytes     int
	streams   []*Stream
	signal    machine.Signal
	holds     []*Hold
	ended     bool
	changed   broadcast
	followers int
	// missedText says that a copy of another node's stream lacks a piece.
	missedText bool

	// building guards history. It is held across reads of the store, so it is a
	// channel, which a caller can give up on.
	building chan struct{}
	history  history.History
	// withImages counts the entries of history whose images have been read.
	withImages int
}

type published struct {
	event.Event
	size int
	// closed are the streams that this event ended.
	closed []*Stream
}

func newFeed(t *tree, session string, log int64) *Feed {
	return &Feed{tree: t, session: session, log: log, building: make(chan struct{}, 1)}
}

// Open returns a session's feed, brought up to date. Close it after use.
func (e *Engine) Open(ctx context.Context, session string) (*Feed, error) {
	t, err := e.acquire(session)
	if err != nil {
		return nil, err
	}
	for {
		position, err := Do(ctx, e, session, machine.GetPosition{}, Options{})
		if err != nil {
			e.release(t)
			return nil, err
		}
		if f := t.use(session, position.Log); f != nil {
			return f, nil
		}
	}
}

// use returns the feed of a session's log, or nil if that has just been deleted.
func (t *tree) use(session string, log int64) *Feed {
	t.mustLock()
	defer t.unlock()
	m := t.members[session]
	if m == nil || m.feed == nil || m.feed.log != log {
		return nil
	}
	m.feed.users++
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.engine.feeds[session] = m.feed
	return m.feed
}

// Close lets the session leave memory.
func (f *Feed) Close() {
	e := f.tree.engine
	f.tree.mustLock()
	e.mu.Lock()
	if f.users--; f.users == 0 && e.feeds[f.session] == f {
		delete(e.feeds, f.session)
	}
	e.mu.Unlock()
	f.tree.unlock()
	e.release(f.tree)
}

// Seq is that of the latest stored event.
func (f *Feed) Seq() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seq
}

// publish moves the feed on to seq. The events end there, and may begin anywhere.
func (f *Feed) publish(seq int64, events []event.Event, raw [][]byte, signal machine.Signal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if seq <= f.seq {
		return
	}
	if len(events) == 0 || events[0].Seq > f.seq+1 {
		f.recent, f.bytes = nil, 0
		// What was skipped may have ended them. Those still open are sent again.
		f.closeStreams(func(s *Stream) bool { return s.remote })
		f.missedText = true
	}
	for i, e := range events {
		if e.Seq <= f.seq {
			continue
		}
		p := published{Event: e, size: len(raw[i]), closed: f.closeStreams(func(s *Stream) bool { return e.Seq > s.openAt && s.endsAt(e.Body) })}
		f.recent, f.bytes = append(f.recent, p), f.bytes+p.size
	}
	// Many go at a time, so that the rest seldom have to move.
	if len(f.recent) > 2*recentEvents || f.bytes > recentBytes {
		old := 0
		for ; len(f.recent)-old > recentEvents || f.bytes > recentBytes && len(f.recent)-old > len(events); old++ {
			f.bytes -= f.recent[old].size
		}
		f.recent = slices.Delete(f.recent, 0, old)
	}
	f.seq = seq
	f.tell(signal)
}

// end tells everyone that the session was deleted.
func (f *Feed) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	f.tell(machine.Signal{})
}

func (f *Feed) tell(signal machine.Signal) {
	f.signal = signal
	f.closeStreams(func(s *Stream) bool { return f.seq >= s.openAt && s.lease != signal.Lease })
	for _, h := range f.holds {
		h.obey(signal)
	}
	f.changed.wake()
}

// after returns the recent events that follow seq, if memory reaches back so far.
func (f *Feed) after(seq int64) []published {
	if len(f.recent) == 0 || seq+1 < f.recent[0].Seq || seq >= f.seq {
		return nil
	}
	return f.recent[seq+1-f.recent[0].Seq:]
}

// read returns between one and limit of the events that follow seq.
func (f *Feed) read(seq int64, limit int) ([]event.Event, error) {
	f.mu.Lock()
	recent := f.after(seq)
	events := make([]event.Event, min(len(recent), limit))
	for i := range events {
		events[i] = recent[i].Event
	}
	f.mu.Unlock()
	if len(events) > 0 {
		return events, nil
	}
	events, _, err := f.tree.engine.read(f.log, seq, limit)
	if err == nil && len(events) == 0 {
		return nil, f.errDeleted()
	}
	return events, err
}

func (f *Feed) errDeleted() error {
	return event.ErrNotFound.Errorf("session %q was deleted", f.session)
}
