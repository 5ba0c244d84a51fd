package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// Link leads a chat, run or acp to the server that runs its sessions. That is the
// folder's `steerway serve`, across its restarts, or else a server of its own. With
// Options.Join it may also be that of the command which has the session.
type Link struct {
	// Session is the one that Options asked for, if any.
	Session string

	opts Options
	// flagsModel is the model that the command line's flags were given for. A restart sets it.
	flagsModel string

	conn atomic.Pointer[Conn]
	// moving lets one caller at a time look for the next server.
	moving sync.Mutex
}

// NewLink joins the folder's `steerway serve`, unless that cannot honour opts or would
// not run the session. If there is none, it starts a server, which the caller shuts down.
func NewLink(ctx context.Context, opts Options) (*Link, error) {
	l := &Link{opts: opts}
	for deadline := time.Now().Add(handover); ; {
		if _, err := l.join(); err == nil {
			return l, l.findSession(ctx)
		} else if !errors.Is(err, ErrNoServer) {
			return nil, err
		}
		h, session, err := startOwn(ctx, opts)
		_, held := errors.AsType[*HeldError](err)
		switch {
		case err == nil:
			l.Session = session
			return l, l.adopt(ctx, h)
		case held:
			err = awaitRelease(ctx, session, opts)
			deadline = time.Now().Add(handover)
		case errors.Is(err, errOwned) && time.Now().Before(deadline):
			err = pause(ctx) // a `steerway serve` is starting or stopping
		}
		if err != nil {
			return nil, err
		}
	}
}

// adopt leads the link to a server in this process, or else shuts that down.
func (l *Link) adopt(ctx context.Context, h *Host) error {
	conn, err := newConn(h.opts.Folder, h.Owner, h.Token, h.TokenSource)
	if err != nil {
		return errors.Join(err, h.Shutdown(ctx))
	}
	conn.Host = h
	l.conn.Store(conn)
	return nil
}

// join connects to the folder's `steerway serve` or, with opts.Join, to the command
// that has the session.
func (l *Link) join() (*Conn, error) {
	servers, err := l.opts.Folder.servers(l.opts.Session, false)
	if err != nil {
		return nil, err
	}
	owner := servers[0]
	if owner.Temporary() && (!l.opts.Join || !owner.has(l.opts.Session)) {
		return nil, ErrNoServer
	}
	if err := owner.checkHonours(l.opts); err != nil {
		return nil, err
	}
	conn, err := connectTo(l.opts.Folder, owner)
	if err != nil {
		return nil, err
	}
	l.conn.Store(conn)
	l.opts.Warn("%v does the work, with its own environment and the model %s", owner, owner.Model)
	if owner.AutoApprove && !l.opts.AutoApprove {
		l.opts.Warn("that server runs calls without approval")
	}
	return conn, nil
}

func (l *Link) findSession(ctx context.Context) error {
	if l.Session = l.opts.Session; l.Session == "" {
		return nil
	}
	if conn := l.Conn(); l.opts.Latest {
		if err := conn.Use(ctx, func(ctx context.Context) error {
			recent, err := conn.Sessions(ctx, event.SessionQuery{Order: event.ByRecency, Prefix: l.Session, Limit: 1})
			if len(recent.Sessions) > 0 {
				l.Session = recent.Sessions[0].ID
			}
			return err
		}); err != nil {
			return err
		}
	}
	return l.Open(ctx, l.Session)
}

// Open has the link's server run a session, which need not exist yet, or says why
// it will not: with a [*HeldError] or [ErrOtherModel], among others.
func (l *Link) Open(ctx context.Context, session string) error {
	conn, err := l.current(ctx)
	switch {
	case err != nil:
		return err
	case conn.Host != nil:
		return conn.Host.claim(ctx, session)
	case conn.Owner.Temporary() && !conn.Owner.has(session):
		return fmt.Errorf("this chat only looks in on a session of %v; for another session, start another chat", conn.Owner)
	}
	return conn.CheckRuns(ctx, session)
}

// Conn returns the latest connection. The caller shuts down its Host, if any.
func (l *Link) Conn() *Conn { return l.conn.Load() }

// Try calls do once. It fails with [ErrGone] if the server ends meanwhile, and
// with [ErrNoServer] while it is down.
func (l *Link) Try(ctx context.Context, session string, do func(context.Context, *client.Session) error) error {
	conn, err := l.current(ctx)
	if err != nil {
		return err
	}
	return conn.Use(ctx, func(ctx context.Context) error { return do(ctx, conn.Session(session)) })
}

// Use is Try, again for as long as another server takes the last one's place.
func (l *Link) Use(ctx context.Context, session string, do func(context.Context, *client.Session) error) error {
	for {
		if err := l.Try(ctx, session, do); !errors.Is(err, ErrGone) || l.Conn().Host != nil {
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

func (l *Link) current(ctx context.Context) (*Conn, error) {
	l.moving.Lock()
	defer l.moving.Unlock()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if conn := l.Conn(); conn.Host != nil || !conn.Gone() {
		return conn, nil
	}
	next, err := l.join()
	if errors.Is(err, ErrNoServer) {
		err = fmt.Errorf("%w on the data folder %s any more; start it again, then try again", ErrNoServer, l.opts.Folder)
	}
	return next, err
}
