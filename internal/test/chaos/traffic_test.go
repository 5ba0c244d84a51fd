//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

const (
	senders      = 32
	longestBurst = 20
)

// traffic is one tenant's users.
type traffic struct {
	*cluster
	// prefix begins the ids of the tenant's sessions, and token reaches only those.
	prefix, token string
	// clients has one client for each node.
	clients  []*client.Client
	ctx      context.Context
	cancel   context.CancelFunc
	sessions int
	// patience is how long the first try of a request may take.
	patience time.Duration
	offered  int
	free     chan struct{} // has a place for each sender
	running  sync.WaitGroup

	failed, repeats atomic.Int64
	mu              sync.Mutex
	// receipts has the seq that each session acknowledged each message with.
	receipts map[string]map[string]int64
	// sends has the time that each message took to be acknowledged.
	sends []span
}

func newTraffic(ctx context.Context, c *cluster, tenant string, sessions int) *traffic {
	load := &traffic{cluster: c, prefix: tenant + "-", patience: lease / 2, sessions: sessions, free: make(chan struct{}, senders), receipts: map[string]map[string]int64{}}
	load.ctx, load.cancel = context.WithCancel(ctx)
	load.token = must(c.anyNode().CreateToken(ctx, event.TokenRequest{
		Name: tenant, Prefix: load.prefix, Scopes: []event.Scope{"read", "send", "control", "inspect"},
	})).Token
	for _, n := range c.nodes {
		load.clients = append(load.clients, must(client.New(n.address, load.token)))
	}
	return load
}

func (l *traffic) stop() {
	l.cancel()
	l.running.Wait()
}

// finish returns once all that was offered is acknowledged.
func (l *traffic) finish() {
	l.running.Wait()
	if l.ctx.Err() != nil {
		l.t.Fatalf("sending was given up, with %d messages offered: %v", l.offered, l.ctx.Err())
	}
}

// offer sends count more messages, in bursts to random sessions. The channel
// closes when a sender has taken the last burst.
func (l *traffic) offer(count int) <-chan struct{} {
	next, end, taken := l.offered, l.offered+count, make(chan struct{})
	l.offered = end
	l.running.Go(func() {
		defer close(taken)
		for next < end {
			from, to := next, min(end, next+1+rand.N(longestBurst))
			next = to
			session := fmt.Sprint(l.prefix, rand.N(l.sessions))
			l.free <- struct{}{}
			l.running.Go(func() {
				defer func() { <-l.free }()
				for number := from; number < to; number++ {
					l.send(session, message(number))
				}
			})
		}
	})
	return taken
}

// message is mostly a steer or an inject, since each of the others costs a turn.
func message(number int) event.Message {
	id := fmt.Sprint("m", number)
	m := event.Message{ID: id, Text: id, Mode: event.Steer}
	switch percent := rand.N(100); {
	case percent < 1:
		m.Mode = event.Interrupt
	case percent < 4:
		m.Mode = event.Followup
	case percent < 6:
		m.Urgent = true
	case percent < 50:
		m.Mode = event.Inject
	}
	return m
}

func (l *traffic) send(session string, m event.Message) {
	if !l.sendIfRoom(session, m) {
		l.t.Errorf("session %s: its inbox is full", session)
		l.cancel()
	}
}

// sendIfRoom reports false if the message was refused because the inbox is full.
func (l *traffic) sendIfRoom(session string, m event.Message) (room bool) {
	began, room := time.Now(), true
	l.try(session, func(ctx context.Context, s *client.Session) error {
		receipt, err := s.Send(ctx, m)
		if errors.Is(err, event.ErrInboxFull) {
			room = false
			return nil
		} else if err != nil {
			l.failed.Add(1)
			return err
		}
		if receipt.Repeat {
			l.repeats.Add(1)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.receipts[session] == nil {
			l.receipts[session] = map[string]int64{}
		}
		l.receipts[session][m.ID] = receipt.Seq
		l.sends = append(l.sends, since(began))
		return nil
	})
	return room
}

// try repeats a request on random nodes, ever more patiently, until one answers.
// Any refusal but an outage ends the run.
func (l *traffic) try(session string, request func(context.Context, *client.Session) error) {
	for patience := l.patience; l.ctx.Err() == nil; patience = min(patience*3/2, 10*lease) {
		ctx, cancel := context.WithTimeout(l.ctx, patience)
		err := request(ctx, l.clients[rand.N(len(l.clients))].Session(session))
		cancel()
		if err == nil {
			return
		}
		if !errors.Is(err, event.ErrUnavailable) && !errors.Is(err, context.DeadlineExceeded) && l.ctx.Err() == nil {
			l.t.Errorf("session %s: %v", session, err)
			l.cancel()
		}
	}
}

func (l *traffic) info(session string) (info event.Session) {
	l.try(session, func(ctx context.Context, s *client.Session) (err error) {
		info, err = s.Info(ctx)
		return err
	})
	return info
}

func (l *traffic) until(what string, done func() bool) {
	for !done() {
		if err := pause(l.ctx, 50*time.Millisecond); err != nil {
			l.t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

// settle does only what a person must: it releases what was held, and wakes the
// injects with a last steer. All other work has to finish by itself.
func settle(tenants ...*traffic) {
	for _, l := range tenants {
		l.rest(func(r event.Receipt) bool { return r.Mode != event.Inject })
		for _, session := range slices.Sorted(maps.Keys(l.receipts)) {
			l.send(session, event.Message{ID: reciteText, Text: reciteText, Mode: event.Steer})
		}
	}
	for _, l := range tenants {
		l.rest(func(event.Receipt) bool { return true })
	}
}

// rest returns once each session is idle, with nothing in its inbox that is due.
func (l *traffic) rest(due func(event.Receipt) bool) {
	busy := slices.Sorted(maps.Keys(l.receipts))
	l.until("the sessions to finish", func() bool {
		busy = slices.DeleteFunc(busy, func(session string) bool {
			info := l.info(session)
			if slices.ContainsFunc(info.Inbox, func(r event.Receipt) bool { return r.Held }) {
				l.try(session, func(ctx context.Context, s *client.Session) error {
					_, err := s.Resume(ctx)
					return err
				})
			}
			return info.Status == event.Idle && !slices.ContainsFunc(info.Inbox, due)
		})
		return len(busy) == 0
	})
}
