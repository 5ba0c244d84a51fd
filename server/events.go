package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
)

// lastWrite is how long an ending stream waits for a reader that is behind.
const lastWrite = 250 * time.Millisecond

func followEvents(x *exchange) error {
	after, present, err := streamStart(x)
	if err != nil {
		return err
	}
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no")
	x.begin(http.StatusOK)
	if x.r.Method == http.MethodHead {
		return nil
	}

	ctx, cancel := x.untilDrained()
	s := &stream{x: x, ctx: ctx, end: cancel}
	var keeper sync.WaitGroup
	defer func() {
		cancel()
		keeper.Wait()
		x.allowWriting(lastWrite)
	}()
	s.send(nil)
	keeper.Go(s.keepAlive)
	keeper.Go(func() {
		<-ctx.Done()
		x.allowWriting(lastWrite) // frees a write that is stuck
	})

	view := x.view()
	for e, err := range x.session.Events(ctx, after) {
		if err == nil && e.Seq <= present {
			e, err = x.replayed(x.session, e)
		}
		switch {
		case ctx.Err() != nil, errors.Is(err, event.ErrUnavailable):
			return nil // the client reconnects
		case err != nil:
			// Unless told, it would reconnect to a damaged log for ever, or to
			// a new session under the id of a deleted one.
			return s.frame("event: problem\n", x.problemOf(err))
		}
		e, shown := view.event(e)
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
}

// streamStart returns the seq to follow and the session's present one, or the
// refusal that must leave before the stream's headers do.
func streamStart(x *exchange) (after, present int64, err error) {
	header := lastEventID
	header.byDefault = x.numbers["after"]
	after, err = header.number(x.r.Header.Get(header.name))
	if err != nil {
		return 0, 0, err
	}
	if x.server.draining.Err() != nil {
		return 0, 0, event.ErrUnavailable.Errorf("the server is shutting down; connect again in a moment")
	}
	session, err := x.session.Info(x.ctx)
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
	mu  sync.Mutex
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

func (s *stream) keepAlive() {
	ticker := time.NewTicker(s.x.server.patience.quiet)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.send([]byte(": keep-alive\n\n"))
		case <-s.ctx.Done():
			return
		}
	}
}
