package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/internal/view"
)

// lastWrite is how long an ending stream waits for a reader that is behind.
const lastWrite = 250 * time.Millisecond

func followEvents(x *exchange) error {
	after, present, err := streamStart(x)
	if err != nil {
		return err
	}
	reader := x.reader()
	return x.stream(func(s *stream) error {
		for e, err := range x.session.Events(s.ctx, after) {
			if err == nil && e.Seq <= present {
				e, err = reader.Replayed(x.lookup, e)
			}
			if err != nil || s.ctx.Err() != nil {
				return err
			}
			e, shown := reader.Event(e)
			if !shown {
				continue
			}
			var id string
			if e.Seq != 0 {
				id = fmt.Sprintf("id: %d\n", e.Seq)
			}
			if err := s.frame(id, e); err != nil {
				return err
			}
		}
		return nil
	})
}

func followView(x *exchange) error {
	q := event.ViewQuery{After: cmp.Or(x.r.Header.Get(lastCursor.name), x.words["after"]), Last: x.numbers["last"], Until: x.numbers["until"]}
	session, err := streamedSession(x)
	if err == nil {
		err = view.CheckQuery(q, session)
	}
	if err != nil {
		return err
	}
	return x.stream(func(s *stream) error {
		for frame, err := range view.Follow(s.ctx, x.session, x.reader(), q) {
			if err == nil && s.ctx.Err() == nil {
				err = s.frame("id: "+frame.Cursor+"\n", frame)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// stream replies with the server-sent events that write makes, and then with its error.
func (x *exchange) stream(write func(*stream) error) error {
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no")
	x.begin(http.StatusOK)
	if x.r.Method == http.MethodHead {
		return nil
	}

	ctx, cancel := x.untilDrained()
	s := &stream{x: x, ctx: feed.WithGatherer(ctx, &x.server.gatherer), end: cancel}
	s.send(nil)
	// A stream has no goroutine but its handler's, since the collector scans the stack of each.
	s.mu.Lock()
	s.quiet = time.AfterFunc(x.server.patience.quiet, s.keepAlive)
	s.mu.Unlock()
	freed := make(chan struct{})
	context.AfterFunc(ctx, func() {
		x.allowWriting(lastWrite) // frees a write that is stuck
		close(freed)
	})
	defer func() {
		cancel()
		<-freed
		s.mu.Lock() // waits for a comment that is being written
		defer s.mu.Unlock()
		s.quiet.Stop()
		x.allowWriting(lastWrite)
	}()

	err := write(s)
	if err == nil || ctx.Err() != nil || errors.Is(err, event.ErrUnavailable) {
		return nil //nolint:nilerr // the client reconnects
	}
	// Unless told, it would reconnect to a damaged log for ever, or to a new session
	// under the id of a deleted one.
	return s.frame("event: problem\n", x.problemOf(err))
}

// streamedSession counts a stream and returns its session as it begins, or the refusal that
// must leave before the stream's headers do.
func streamedSession(x *exchange) (session event.Session, _ error) {
	err := x.openStream(func() (err error) {
		session, err = x.session.AbridgedInfo(x.ctx, 0)
		return err
	})
	return session, err
}

// openStream counts a stream, and calls read for what the stream must know before it begins.
// A stream over the limit costs the store nothing.
func (x *exchange) openStream(read func() error) error {
	if err := x.countStream(); err != nil {
		return err
	}
	if x.counted != nil {
		select {
		case x.counted.opening <- struct{}{}:
			defer func() { <-x.counted.opening }()
		case <-x.ctx.Done():
			return x.ctx.Err()
		}
	}
	if x.server.draining.Err() != nil {
		return event.ErrUnavailable.Errorf("the server is shutting down; connect again in a moment")
	}
	return read()
}

// streamStart returns the seq to follow and the session's present one.
func streamStart(x *exchange) (after, present int64, err error) {
	header := lastEventID
	header.byDefault = x.numbers["after"]
	after, err = header.number(x.r.Header.Get(header.name))
	if err != nil {
		return 0, 0, err
	}
	session, err := streamedSession(x)
	if err == nil && after > session.Seq {
		err = event.ErrInvalid.Errorf("session %q has %d events, so none can follow %d; if it was deleted and made again, start from 0", session.ID, session.Seq, after)
	}
	return after, session.Seq, err
}

// stream writes whole frames, and ends its context once a write fails.
type stream struct {
	x   *exchange
	ctx context.Context
	end context.CancelFunc
	// mu is held during a write, and guards quiet, which is the timer of the next comment.
	mu    sync.Mutex
	quiet *time.Timer
}

func (s *stream) frame(head string, data any) error {
	frame := bytes.NewBufferString(head + "data: ")
	if err := plainjson.Write(frame, data); err != nil {
		return err
	}
	frame.WriteByte('\n')
	s.send(frame.Bytes())
	return nil
}

func (s *stream) send(frame []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush(frame)
}

// flush is send for a caller that holds mu.
func (s *stream) flush(frame []byte) {
	if s.x.write(s.ctx, frame) != nil {
		s.end()
		return
	}
	if err := http.NewResponseController(s.x.w).Flush(); err != nil {
		if errors.Is(err, http.ErrNotSupported) {
			s.x.server.logger.Error("events cannot be streamed: give the middleware's ResponseWriter an Unwrap method")
		}
		s.end()
	}
}

// keepAlive writes a comment, unless the stream has ended: its handler may have returned.
func (s *stream) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		s.quiet.Reset(s.x.server.patience.quiet)
		s.flush([]byte(": keep-alive\n\n"))
	}
}
