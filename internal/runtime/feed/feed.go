// Package feed holds what has left the engine of one session: its stored events, the
// text that is being streamed, and the signal to the owner of its lease. Readers pull
// from a feed at their own pace, so none of them can slow the session.
//
// Begin with [Feed.Publish], which the engine calls after each commit, and [Feed.Follow],
// which a watcher calls. A [LeaseWatch] is how a loop hears of a stop.
package feed

import (
	"context"
	"slices"
	"sync"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

const (
	// The latest events stay in memory, for the readers who keep up.
	recentEvents = 64
	recentBytes  = 256 << 10

	// readEvents is how many events a reader who has fallen behind asks the store for.
	readEvents = 512
	// ReadBytes ends a read early. A follower keeps its page while it stalls, so that is
	// small enough to need no room in a budget unless it has a large event.
	ReadBytes   = 4 << 20
	followBytes = 40 << 10
	// usualEventBytes is the room that a follower asks for before it knows what it will read.
	usualEventBytes = 1 << 20
)

// Source is where a feed gets what it does not keep in memory.
type Source interface {
	// ReadEvents returns up to limit of the events of a log that follow a seq. It stops
	// after the one that brings their size to maxBytes.
	ReadEvents(ctx context.Context, log, after int64, limit, maxBytes int) ([]event.Event, error)
	// ImageSize returns the most bytes that one of a session's images can have.
	ImageSize(ctx context.Context, session, digest string) (int, error)
	// ReadImage returns the bytes of one of a session's images.
	ReadImage(ctx context.Context, session, digest string) ([]byte, error)
}

// Feed is the feed of one log. A session that is deleted and made again has another.
type Feed struct {
	source  Source
	relay   Relay
	session string
	log     int64

	// mu guards the fields below, and those of the feed's streams and lease watches.
	mu     sync.Mutex
	seq    int64
	recent []published
	// bytes is the size of the events in recent.
	bytes   int
	streams []*Stream
	signal  machine.Signal
	watches []*LeaseWatch
	// lastStop is the latest that was published, if any was.
	lastStop *event.StopRequested
	// ended says that the session was deleted.
	ended bool
	// changed wakes followers for anything new, and urgent for what must not wait while text gathers.
	changed, urgent Broadcast
	followers       int
	// relaying says that a timer is about to send other nodes more of the streams.
	relaying bool
	// missedText says that a copy of another node's stream lacks a piece.
	missedText bool
	// history is nil before the first call of History, and while one is adding to it.
	history *builtHistory
}

// published is a stored event that is still in memory.
type published struct {
	event.Event
	size int
	// closed are the streams that this event ended.
	closed []*Stream
}

// New makes the empty feed of a session's log.
func New(source Source, relay Relay, session string, log int64) *Feed {
	return &Feed{source: source, relay: relay, session: session, log: log}
}

// Log returns the id of the feed's log.
func (f *Feed) Log() int64 { return f.log }

// Seq returns the seq of the latest stored event.
func (f *Feed) Seq() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seq
}

// Bytes returns the size of the events that the feed has in memory.
func (f *Feed) Bytes() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.bytes
}

// LastStop returns the latest stop that the feed has published, or nil, and the open turn, or 0.
func (f *Feed) LastStop() (_ *event.StopRequested, openTurn int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lastStop, f.signal.Turn
}

// Publish moves the feed on to seq. The events end there, and may begin anywhere.
func (f *Feed) Publish(seq int64, events []event.Event, raw [][]byte, signal machine.Signal) {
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
		if stop, is := e.Body.(*event.StopRequested); is {
			f.lastStop = stop
		}
		p := published{Event: e, size: len(raw[i]), closed: f.closeStreams(func(s *Stream) bool { return e.Seq > s.openAt && s.endsAt(e.Body) })}
		if f.followers == 0 {
			p.closed = nil // one who joins later is not sent their text
		}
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

// End tells everyone that the session was deleted.
func (f *Feed) End() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	f.tell(machine.Signal{})
}

// tell passes the latest signal on to the streams, the lease watches and the readers.
func (f *Feed) tell(signal machine.Signal) {
	f.signal = signal
	f.closeStreams(func(s *Stream) bool { return f.seq >= s.openAt && !s.isAllowedBy(signal) })
	for _, w := range f.watches {
		w.obey(signal)
	}
	f.wakeAll()
}

// wakeAll also wakes the followers that are letting text gather.
func (f *Feed) wakeAll() {
	f.changed.Wake()
	f.urgent.Wake()
}

// after returns the recent events that follow seq, if memory reaches back so far.
func (f *Feed) after(seq int64) []published {
	if len(f.recent) == 0 || seq+1 < f.recent[0].Seq || seq >= f.seq {
		return nil
	}
	return f.recent[seq+1-f.recent[0].Seq:]
}

// Read returns between one and limit of the events that follow seq.
func (f *Feed) Read(ctx context.Context, seq int64, limit int) ([]event.Event, error) {
	return f.read(ctx, seq, limit, ReadBytes)
}

func (f *Feed) read(ctx context.Context, seq int64, limit, maxBytes int) ([]event.Event, error) {
	f.mu.Lock()
	recent := f.after(seq)
	events := make([]event.Event, min(len(recent), limit))
	for i := range events {
		events[i] = recent[i].Event
	}
	if known := f.seq - seq; known > 0 {
		limit = int(min(int64(limit), known)) // the store may show later events that are not durable yet
	}
	f.mu.Unlock()
	if len(events) > 0 {
		return events, nil
	}
	events, err := f.source.ReadEvents(ctx, f.log, seq, limit, maxBytes)
	if err == nil && len(events) == 0 {
		return nil, f.errDeleted()
	}
	return events, err
}

func (f *Feed) errDeleted() error {
	return event.ErrNotFound.Errorf("session %q was deleted", f.session)
}

// Broadcast wakes everyone who waits, and costs nothing when nobody does. It is not safe
// for concurrent use.
type Broadcast struct{ c chan struct{} }

// Wait returns a channel that the next Wake closes.
func (b *Broadcast) Wait() <-chan struct{} {
	if b.c == nil {
		b.c = make(chan struct{})
	}
	return b.c
}

// Wake closes the channel that Wait has returned, if there is one.
func (b *Broadcast) Wake() {
	if b.c != nil {
		close(b.c)
		b.c = nil
	}
}
