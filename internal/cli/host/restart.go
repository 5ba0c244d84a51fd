package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/steerway/steerway/event"
)

// Restart replaces the link's own server with one that runs session with model or, if model
// is empty, with the one last chosen for it here, or else the one that it remembers. A server's
// agents are fixed at its start, so there is no other way to change a model.
//
// It refuses while any of the server's sessions has work, and checks the new settings first.
// Only then does it call stopping, and end the present server.
func (l *Link) Restart(ctx context.Context, session, model string, stopping func()) error {
	l.moving.Lock()
	defer l.moving.Unlock()
	old := *l.Conn()
	if old.Host == nil {
		return fmt.Errorf("%v does the work, and its models change only when it is started again", old.Owner)
	}
	if err := old.checkAtRest(ctx, rootOf(session)); err != nil {
		return err
	}
	opts, err := l.optionsFor(ctx, session, model)
	if err != nil {
		return err
	}
	stopping()
	stopped := old.Host.Shutdown(ctx)
	old.Host = nil
	l.conn.Store(&old)
	if err = l.start(ctx, opts); err != nil {
		opts = l.opts
		opts.Session, opts.Latest = session, false
		err = errors.Join(err, l.start(ctx, opts))
	}
	return errors.Join(stopped, err)
}

// Options returns the settings in force, which a restart may have changed.
func (l *Link) Options() Options {
	l.moving.Lock()
	defer l.moving.Unlock()
	return l.opts
}

func (l *Link) start(ctx context.Context, opts Options) error {
	h, _, err := startOwn(ctx, opts)
	if err == nil {
		if err = l.adopt(ctx, h); err == nil {
			l.opts = opts
		}
	}
	return err
}

// modelFlags are the options that say which model the first agent has, and where.
type modelFlags struct{ model, baseURL, contextWindow, maxOutput, effort string }

func (o Options) modelFlags() modelFlags {
	return modelFlags{o.Model, o.BaseURL, o.ContextWindow, o.MaxOutput, o.Effort}
}

// chosenFor returns what a restart chose for a session, unless its agent is now beyond the flags.
func (h *Host) chosenFor(session storedSession) (modelFlags, bool) {
	flags, ok := h.opts.chosen[session.ID]
	return flags, ok && !h.plan.hasOwnModel(session.Agent)
}

// optionsFor returns the checked settings of a server that runs session with model.
func (l *Link) optionsFor(ctx context.Context, session, model string) (Options, error) {
	opts, present := l.opts, l.Conn().Host
	root, err := present.reopen(ctx, session)
	if err != nil {
		return opts, err
	}
	opts.Session, opts.Latest, opts.Model, opts.modelFor = session, false, model, ""
	if model != "" {
		opts.modelFor = rootOf(session)
	}
	// One provider's key must not go to the address that was given for another.
	was, _ := splitModel(present.Owner.Model)
	next := cmp.Or(model, root.Model)
	if model == "" && present.plan.hasOwnModel(root.Agent) {
		// The flags are the first agent's, and that one goes back to the file's model.
		next = present.plan.usualModel
	}
	// Nor must the key and the headers that the file has for its own address.
	l.flagsModel = cmp.Or(l.flagsModel, present.Owner.Model)
	usual := modelLabel(present.plan.usualModel)
	returnsToFile := present.plan.hasUsualURL && l.flagsModel != usual && modelLabel(strings.TrimSuffix(next, ownURLMark)) == usual
	if kind, _ := splitModel(next); kind != was || returnsToFile {
		opts.BaseURL, opts.ContextWindow, opts.MaxOutput, opts.Effort = "", "", "", ""
	}
	if model != "" {
		opts.chosen = map[string]modelFlags{}
		maps.Copy(opts.chosen, l.opts.chosen)
		opts.chosen[opts.modelFor] = opts.modelFlags()
	} else if f, ok := present.chosenFor(root); ok {
		opts.Model, opts.BaseURL, opts.ContextWindow, opts.MaxOutput, opts.Effort = f.model, f.baseURL, f.contextWindow, f.maxOutput, f.effort
		opts.modelFor = root.ID
	}
	trial := newHost(opts)
	if err := trial.prepare(root); err != nil {
		return opts, err
	}
	if model != "" && strings.TrimSuffix(trial.plan.modelOf(root.Agent), ownURLMark) != modelLabel(model) {
		return opts, fmt.Errorf("the agent %q has its own model in the config file; change it there and start the chat with --config %s, or choose another agent", root.Agent, trial.Config)
	}
	return opts, cmp.Or(trial.checkRuns(root), present.checkNotHeld(session))
}

// checkNotHeld returns a [*HeldError] if another process has the session.
func (h *Host) checkNotHeld(session string) error {
	if h.registration.has(session) {
		return nil
	}
	return h.opts.Folder.checkFree(session)
}

// checkAtRest names a session whose work a restart would break off. The next server runs only
// the session kept, so the timers of any other count as work too.
func (c *Conn) checkAtRest(ctx context.Context, kept string) error {
	for key := range c.Host.registration.roots.Range {
		id, _ := key.(string)
		info, err := c.Session(id).Info(ctx)
		if errors.Is(err, event.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		if hasWork(info) || id != kept && len(info.Inbox)+len(info.Deferred) > info.Held {
			return fmt.Errorf("the model cannot change while session %s has work, running or waiting; let that finish, or end it", id)
		}
	}
	return nil
}
