package postgres

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/steerway/steerway/store"
)

const (
	// maxQueued messages may wait while as many are being sent.
	maxQueued      = 1024
	reconnectAfter = 250 * time.Millisecond
	// A listener that has heard nothing for quietFor checks its connection.
	quietFor = 15 * time.Second

	// The number keeps PostgreSQL from folding equal messages into one.
	notifyAll = "SELECT count(pg_notify($1, n || ' ' || message)) FROM unnest($2::text[]) WITH ORDINALITY m (message, n)"
)

// bus has connections of its own. A notifying transaction holds a lock on the
// whole cluster while it commits, so no commit of events notifies.
type bus struct {
	config  *pgx.ConnConfig
	channel string

	mu sync.Mutex
	// queue and sent are nil until the first message.
	queue chan string
	sent  chan struct{}
}

// Publish implements [store.Bus]. It drops a message that is larger than
// [store.MaxBusMessage], or that finds 1,024 others waiting.
func (s *Store) Publish(message []byte) {
	b := &s.bus
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(message) > store.MaxBusMessage || s.open.Err() != nil {
		return
	}
	if b.queue == nil {
		b.queue, b.sent = make(chan string, maxQueued), make(chan struct{})
		go b.send(s.open)
	}
	select {
	case b.queue <- base64.StdEncoding.EncodeToString(message):
	default:
	}
}

// wait returns once send has.
func (b *bus) wait() {
	b.mu.Lock()
	sent := b.sent
	b.mu.Unlock()
	if sent != nil {
		<-sent
	}
}

// send puts all that has queued up in one transaction, until ctx ends.
func (b *bus) send(ctx context.Context) {
	defer close(b.sent)
	var conn *pgx.Conn
	defer func() { hangUp(conn) }()
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-b.queue:
			messages := []string{first}
			for range len(b.queue) {
				messages = append(messages, <-b.queue)
			}
			if conn = b.notify(ctx, conn, messages); conn == nil {
				pause(ctx)
			}
		}
	}
}

// notify connects if conn is nil. It returns the connection, or nil if the
// messages may be lost: sending them again could double them.
func (b *bus) notify(ctx context.Context, conn *pgx.Conn, messages []string) *pgx.Conn {
	var err error
	if conn == nil {
		if conn, err = pgx.ConnectConfig(ctx, b.config); err != nil {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	if _, err = conn.Exec(ctx, notifyAll, b.channel, messages); err != nil {
		hangUp(conn)
		return nil
	}
	return conn
}

// Listen implements [store.Bus]. Each call has a connection of its own. It also
// returns when the store is closed.
func (s *Store) Listen(ctx context.Context, receive func(message []byte)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	for ctx.Err() == nil {
		s.bus.listen(ctx, receive)
		pause(ctx)
	}
}

// listen returns when its connection fails. Whoever polls reports the outage.
func (b *bus) listen(ctx context.Context, receive func([]byte)) {
	conn, err := pgx.ConnectConfig(ctx, b.config)
	if err != nil {
		return
	}
	defer hangUp(conn)
	// Repeating it changes nothing, so it is also the check of the connection.
	subscribe := func() bool {
		ctx, cancel := context.WithTimeout(ctx, answerWithin)
		defer cancel()
		_, err := conn.Exec(ctx, "LISTEN "+b.channel)
		return err == nil
	}
	if !subscribe() {
		return
	}
	receive(nil)
	for ctx.Err() == nil {
		waiting, cancel := context.WithTimeout(ctx, quietFor)
		notification, err := conn.WaitForNotification(waiting)
		cancel()
		if notification != nil {
			_, encoded, numbered := strings.Cut(notification.Payload, " ")
			if message, err := base64.StdEncoding.DecodeString(encoded); numbered && err == nil {
				receive(message)
			}
		}
		if err != nil && (!pgconn.Timeout(err) || !subscribe()) {
			return
		}
	}
}

func hangUp(conn *pgx.Conn) {
	if conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerWithin)
	defer cancel()
	_ = conn.Close(ctx) // it is closed even so
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(reconnectAfter):
	}
}
