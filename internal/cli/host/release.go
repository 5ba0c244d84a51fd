package host

import (
	"context"
	"slices"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// Release undoes [Link.Open], so that another command can open the session. A session
// that still has work stays with this server, as two must never run it.
func (l *Link) Release(ctx context.Context, session string) error {
	h := l.Conn().Host
	if h == nil || session != rootOf(session) {
		return nil
	}
	return h.registration.release(session, func() (atRest bool, err error) {
		err = l.Try(ctx, session, func(ctx context.Context, remote *client.Session) error {
			info, err := remote.Info(ctx)
			atRest = !hasWork(info)
			return err
		})
		return atRest, err
	})
}

// hasWork reports whether a server has begun something for a session and not ended it.
func hasWork(s event.Session) bool {
	return s.TurnOpen || s.Compacting || s.Rewinding || s.Aside != nil || len(s.Background) > 0
}

// release takes a session out of the process's record, if check finds it at rest. No
// turn of it is taken up during the check.
func (r *registration) release(session string, check func() (atRest bool, err error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, had := r.roots.LoadAndDelete(session); !had {
		return nil
	}
	atRest, err := check()
	if atRest && err == nil {
		owner := r.owner
		owner.Sessions = slices.DeleteFunc(slices.Clone(owner.Sessions), func(id string) bool { return id == session })
		err = r.folder.exclusively(func() error { return r.save(owner) })
	}
	if !atRest || err != nil {
		r.roots.Store(session, true)
	}
	return err
}
