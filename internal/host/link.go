package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// Link leads to whichever server owns a data folder. It takes over from a
// temporary one, but leaves a lasting one's folder free for its restart.
type Link struct {
	opts      Options
	connected func(*Conn)
	conn      atomic.Pointer[Conn]
	// moving lets one caller at a time look for the next server.
	moving sync.Mutex
}

// NewLink finds the folder's server, or starts one. connected is told of each
// server that is used, the first included.
func NewLink(ctx context.Context, opts Options, connected func(*Conn)) (*Link, error) {
	conn, err := ConnectOrStart(ctx, opts)
	if err != nil {
		return nil, err
	}
	l := &Link{opts: opts, connected: connected}
	l.conn.Store(conn)
	connected(conn)
	return l, nil
}

// Conn returns the latest connection. The caller shuts down its Host, if any.
func (l *Link) Conn() *Conn { return l.conn.Load() }

// Try calls do once. It fails with [ErrGone] if the server ends meanwhile, and
// with [ErrNoServer] while a lasting one is down.
func (l *Link) Try(ctx context.Context, session string, do func(context.Context, *client.Session) error) error {
	conn, err := l.current(ctx)
	if err != nil {
		return err
	}
	return conn.Use(ctx, func(ctx context.Context) error {
		if err := conn.attend(ctx, session); err != nil {
			return err
		}
		return do(ctx, conn.Session(session))
	})
}

// Use is Try, again for as long as another server takes the last one's place.
func (l *Link) Use(ctx context.Context, session string, do func(context.Context, *client.Session) error) error {
	for {
		wasOwn := l.Conn().Host != nil
		if err := l.Try(ctx, session, do); !errors.Is(err, ErrGone) || wasOwn {
			return err
		}
	}
}

// Await returns once the link leads to a running server.
func (l *Link) Await(ctx context.Context) error {
	for {
		if _, err := l.current(ctx); !errors.Is(err, ErrNoServer) {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func (l *Link) current(ctx context.Context) (next *Conn, err error) {
	l.moving.Lock()
	defer l.moving.Unlock()
	switch conn := l.Conn(); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case conn.Host != nil || !conn.Gone():
		return conn, nil
	case conn.Owner.Temporary:
		next, err = ConnectOrStart(ctx, l.opts)
	default:
		next, err = Connect(l.opts.Folder, "")
	}
	if errors.Is(err, ErrNoServer) {
		return nil, fmt.Errorf("%w on the data folder %s any more; start it again, then try again", ErrNoServer, l.opts.Folder)
	} else if err == nil {
		l.conn.Store(next)
		l.connected(next)
	}
	return next, err
}

// attend has a temporary server go on with a session's unfinished work, by a
// write that changes nothing.
func (c *Conn) attend(ctx context.Context, session string) error {
	if !c.Owner.Temporary || c.attended.has(session) {
		return nil
	}
	root := c.Session(rootOf(session))
	_, err := root.Info(ctx) // the write would create it
	if err == nil {
		_, err = root.Configure(ctx, event.SettingsEdit{})
	}
	if err != nil && !errors.Is(err, event.ErrNotFound) {
		return err
	}
	c.attended.add(session)
	return nil
}
