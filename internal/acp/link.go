package acp

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/internal/host"
)

// link leads to whichever server owns a data folder. Each window of an editor
// runs its own command, so the one whose server they share may end first.
type link struct {
	opts      host.Options
	connected func(*host.Conn)

	mu   sync.Mutex
	conn *host.Conn
}

func connect(ctx context.Context, opts host.Options, connected func(*host.Conn)) (*link, error) {
	conn, err := host.ConnectOrStart(ctx, opts)
	if err != nil {
		return nil, err
	}
	connected(conn)
	return &link{opts: opts, connected: connected, conn: conn}, nil
}

// use calls do, and again if the server changes meanwhile. It fails with
// [host.ErrNoServer] while a lasting server is down.
func (l *link) use(ctx context.Context, session string, do func(context.Context, *client.Session) error) error {
	for {
		conn, err := l.current(ctx)
		if err != nil {
			return err
		}
		err = conn.Use(ctx, func(ctx context.Context) error { return do(ctx, conn.Session(session)) })
		if !errors.Is(err, host.ErrGone) || conn.Host != nil {
			return err
		}
	}
}

// current takes over from a temporary server, but leaves a lasting one's folder
// free for its restart.
func (l *link) current(ctx context.Context) (next *host.Conn, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch owner, _ := l.opts.Folder.Owner(); { // one that cannot be told is not trusted
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case l.conn.Host != nil || owner == l.conn.Owner:
		return l.conn, nil
	case l.conn.Owner.Temporary:
		next, err = host.ConnectOrStart(ctx, l.opts)
	default:
		next, err = host.Connect(l.opts.Folder, "")
	}
	if errors.Is(err, host.ErrNoServer) {
		return nil, fmt.Errorf("%w on the data folder %s any more; start it again, then try again", host.ErrNoServer, l.opts.Folder)
	} else if err == nil {
		l.conn = next
		l.connected(next)
	}
	return next, err
}

// awaitServer returns once the folder has an owner again.
func (l *link) awaitServer(ctx context.Context) error {
	_, err := l.latest().Reconnect(ctx)
	return err
}

func (l *link) ownServer() *host.Host { return l.latest().Host }

func (l *link) latest() *host.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn
}
