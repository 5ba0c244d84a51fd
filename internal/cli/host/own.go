package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

// RunCommand is the [Owner.Command] of a server that ends after one turn.
const RunCommand = "run"

// startOwn starts the server of a chat, run or acp, beside any others on the folder.
// It claims the session first, since that one's remembered model shapes the agents.
// It returns the session's id, also with a [*HeldError].
func startOwn(ctx context.Context, opts Options) (_ *Host, session string, err error) {
	if err := opts.Folder.checkTokenIsOwn(opts.Workspace); err != nil {
		return nil, "", err
	}
	h := newHost(opts)
	if h.db, err = openStore(ctx, opts.Folder, sqlite.OpenShared); err != nil {
		return nil, "", err
	}
	defer undo(&err, h.db.Close)
	if session = opts.Session; opts.Latest {
		latest, err := firstOverview(ctx, h.db, store.Query{Prefix: session, Recent: true, Limit: 1})
		if err != nil {
			return nil, "", err
		}
		session = cmp.Or(latest.ID, session)
	}
	if h.registration, err = opts.Folder.register(h.Owner); err != nil {
		return nil, "", err
	}
	defer undo(&err, h.registration.close)
	var reopened storedSession
	if session != "" {
		if err := h.registration.claim(session, func() (err error) {
			reopened, err = h.reopen(ctx, session)
			return err
		}); err != nil {
			return nil, session, err
		}
	}
	if err := h.prepare(reopened); err != nil {
		return nil, "", err
	}
	if err := h.checkRuns(reopened); err != nil {
		return nil, "", err
	}
	return h, session, h.start(ctx)
}

func (h *Host) root(ctx context.Context, session string) (event.Overview, error) {
	return firstOverview(ctx, h.db, store.Query{IDs: []string{rootOf(session)}})
}

// claim has the server run one more session, until it ends or releases it.
func (h *Host) claim(ctx context.Context, session string) error {
	return h.registration.claim(session, func() error {
		root, err := h.reopen(ctx, session)
		if err != nil {
			return err
		}
		return h.checkRuns(root)
	})
}

// awaitRelease returns nil once nobody has a session. It waits only for a holder
// that ends by itself, and otherwise returns the [*HeldError]. With opts.Join, it also
// returns nil once the holder listens.
func awaitRelease(ctx context.Context, session string, opts Options) error {
	for told := false; ; {
		err := opts.Folder.checkFree(session)
		held, is := errors.AsType[*HeldError](err)
		if is && opts.Join && held.Holder.URL != "" {
			return nil
		}
		if !is || held.Holder.URL != "" && held.Holder.Command != RunCommand {
			return err
		}
		if !told {
			told = true
			opts.Warn("waiting for `steerway %s` (process %d), which has session %s", held.Holder.Command, held.Holder.PID, session)
		}
		if err := pause(ctx); err != nil {
			return fmt.Errorf("nothing was sent: %w", err)
		}
	}
}
