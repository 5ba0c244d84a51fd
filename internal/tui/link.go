package tui

import (
	"context"
	"errors"
	"sync"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/internal/host"
)

var errOffline = errors.New("no server is running; try again once it is back")

// Link leads to whichever server owns a data folder.
type Link struct {
	opts host.Options
	// mending lets one caller at a time look for the next server.
	mending sync.Mutex

	mu   sync.Mutex
	conn *host.Conn
	lost bool
}

// Connect finds the folder's server, or starts one.
func Connect(ctx context.Context, opts host.Options) (*Link, error) {
	conn, err := host.ConnectOrStart(ctx, opts)
	return &Link{opts: opts, conn: conn}, err
}

// Conn returns the latest connection, and whether its server has gone. The
// caller shuts down its Host, if it has one.
func (l *Link) Conn() (conn *host.Conn, lost bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn, l.lost
}

func (l *Link) set(conn *host.Conn, lost bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn, l.lost = conn, lost
}

func (l *Link) use(ctx context.Context, session string, do func(context.Context, *client.Session) error) error {
	conn, lost := l.Conn()
	if lost {
		return errOffline
	}
	return conn.Use(ctx, func(ctx context.Context) error { return do(ctx, conn.Session(session)) })
}

// mend waits for a lasting server to come back, and takes over from a temporary
// one.
func (l *Link) mend(ctx context.Context) (err error) {
	l.mending.Lock()
	defer l.mending.Unlock()
	conn, _ := l.Conn()
	l.set(conn, true)
	if conn.Owner.Temporary {
		conn, err = host.ConnectOrStart(ctx, l.opts)
	} else {
		conn, err = conn.Reconnect(ctx)
	}
	if err == nil {
		l.set(conn, false)
	}
	return err
}
