package storetest

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/steerway/steerway/store"
)

// listener is one call of Listen, whose messages wait until they are taken.
type listener struct {
	*suite
	messages chan []byte
	stop     func()
}

// listen returns once the store has begun to listen.
func (s *suite) listen() listener {
	s.Helper()
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan struct{})
	l := listener{s, make(chan []byte), func() { cancel(); <-ended }}
	go func() {
		defer close(ended)
		s.db.(store.Bus).Listen(ctx, func(message []byte) {
			select {
			case l.messages <- append(message[:0:0], message...):
			case <-ctx.Done():
			}
		})
	}()
	s.Cleanup(l.stop)
	if first := l.next(); first != nil {
		s.Fatalf("Listen began with %q, want nil", first)
	}
	return l
}

func (l listener) next() []byte {
	l.Helper()
	select {
	case message := <-l.messages:
		return message
	case <-time.After(time.Minute):
		l.Fatal("no message came")
		return nil
	}
}

// A bus may drop messages, but not a handful while all is well.
func busCarries(s *suite) {
	bus, listeners := s.db.(store.Bus), []listener{s.listen(), s.listen()}
	sent := []string{"first", "same", "same", "same", "\x00\xff' ", "", strings.Repeat("\xfe", store.MaxBusMessage), "last"}
	for _, text := range sent {
		message := []byte(text)
		bus.Publish(message)
		clear(message)
	}
	for _, l := range listeners {
		for _, text := range sent {
			s.equal("message", l.next(), []byte(text))
		}
	}
	listeners[0].stop()
	bus.Publish([]byte("for the other"))
	s.equal("message", string(listeners[1].next()), "for the other")
}

func busFlood(s *suite) {
	const flood = 20_000
	bus, l := s.db.(store.Bus), s.listen()
	for i := range flood {
		bus.Publish([]byte(strconv.Itoa(i)))
	}
	s.wantUntouched(s.create(s.newHead("a")))
	// Each message that is taken makes room for a later one.
	for last, next := -1, flood; last < flood; next++ {
		n, err := strconv.Atoi(string(l.next()))
		if err != nil || n <= last {
			s.Fatalf("message %d came after %d (%v)", n, last, err)
		}
		last = n
		bus.Publish([]byte(strconv.Itoa(next)))
	}
}
