package host

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/config"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/tool/workspace"
)

const (
	// rewindCommand and clientCommand are the [Owner.Command] of a private server.
	rewindCommand, clientCommand = "rewind", "client"
	// keepAllChanges leaves the erasing of old changes to the servers that have read the config file.
	keepAllChanges = 50 * 365 * 24 * time.Hour
	// subagentBatch is how many of a session's possible subagents are looked up at once.
	subagentBatch = 100
)

// ConnectOrOpen is [Connect] for a command that needs no model. If no server runs on the folder, it
// starts a private one, which runs no turn and which no other command can find. The caller closes the Conn.
func ConnectOrOpen(ctx context.Context, folder Folder, address, session string) (*Conn, error) {
	return connectOrOpen(ctx, Options{Folder: folder, Command: clientCommand, Session: session}, address)
}

// ConnectToRewind is like [ConnectOrOpen]. It also passes over a chat, run or acp that does not have
// the session, since that would never carry out the rewind.
func ConnectToRewind(ctx context.Context, folder Folder, address, session string) (*Conn, error) {
	return connectOrOpen(ctx, Options{Folder: folder, Command: rewindCommand, Session: session}, address)
}

func connectOrOpen(ctx context.Context, opts Options, address string) (*Conn, error) {
	for deadline := time.Now().Add(handover); ; {
		conn, err := Connect(opts.Folder, address, opts.Session)
		unfit := err == nil && opts.Command == rewindCommand && conn.Owner.Temporary() && !conn.Owner.has(opts.Session)
		if !unfit && (!errors.Is(err, ErrNoServer) || !opts.Folder.hasCurrentDatabase()) {
			return conn, err
		}
		conn, err = startPrivate(ctx, opts)
		// Either of these means that another server is starting or stopping.
		if _, held := errors.AsType[*HeldError](err); !held && !errors.Is(err, errOwned) || time.Now().After(deadline) {
			return conn, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// hasCurrentDatabase reports whether the folder's SQLite file holds its sessions. A folder that only
// release 0.1 has used has no processFolder. Opening its file would upgrade it, which a listing must not do.
func (f Folder) hasCurrentDatabase() bool {
	return f.has(databaseFile) && f.has(processFolder) && !f.usesPostgres()
}

// Close shuts down the connection's server, if that runs in this process.
func (c *Conn) Close(ctx context.Context) error {
	if c.Host == nil {
		return nil
	}
	return c.Host.Shutdown(ctx)
}

// startPrivate starts a server whose record has no address, and whose token is in no file.
func startPrivate(ctx context.Context, opts Options) (_ *Conn, err error) {
	opts.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	h := newHost(opts)
	h.Token, h.withdraw = rand.Text(), func() {}
	// The record comes before the database, so that a `steerway serve` which finds that locked knows to wait.
	if h.registration, err = opts.Folder.register(h.Owner); err != nil {
		return nil, err
	}
	defer undo(&err, h.registration.close)
	if h.db, err = openStore(ctx, opts.Folder, sqlite.OpenShared); err != nil {
		return nil, err
	}
	defer undo(&err, h.db.Close)
	agents := []steerway.Agent{restoringAgent("default", opts)}
	if opts.Command == rewindCommand {
		if err := h.registration.claim(opts.Session, func() error { return nil }); err != nil {
			return nil, err
		}
		if agents, err = h.addAgentsOf(ctx, agents, []string{rootOf(opts.Session)}); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer undo(&err, listener.Close)
	h.runtime, err = steerway.New(steerway.Config{
		Store: h.db, Agents: agents, Logger: opts.Logger, KeepChanges: keepAllChanges,
		Runs: h.runsOnlyARewind,
	})
	if err != nil {
		return nil, err
	}
	defer undo(&err, h.runtime.Close)
	if h.handler, err = server.New(h.runtime, server.Options{Token: h.Token, Logger: opts.Logger}); err != nil {
		return nil, err
	}
	conn, err := newConn(opts.Folder, Owner{URL: "http://" + listener.Addr().String()}, h.Token, "")
	if err != nil {
		return nil, err
	}
	conn.Owner, conn.Host = Owner{}, h
	h.serve(listener, opts.Logger)
	return conn, nil
}

// runsOnlyARewind is a private server's Config.Runs. A rewind is carried out while no turn is open.
func (h *Host) runsOnlyARewind(session event.Overview) bool {
	if h.rewinds.Load() == 0 || !h.registration.has(session.ID) {
		return false
	} else if session.Status != event.Paused {
		return session.Status == event.Idle
	}
	// A paused session may have an open turn, which only its head shows.
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	heads, err := h.db.Heads(ctx, store.Query{IDs: []string{session.ID}})
	if err != nil || len(heads) == 0 {
		return false
	}
	turn, err := engine.OpenTurnOf(heads[0])
	return err == nil && turn == 0
}

// addAgentsOf adds the agents of those sessions that exist, and of all their subagents. The config
// file that defined them is not needed, since only their built-in tools can put a file back.
func (h *Host) addAgentsOf(ctx context.Context, agents []steerway.Agent, sessions []string) ([]steerway.Agent, error) {
	heads, err := h.db.Heads(ctx, store.Query{IDs: sessions})
	for len(heads) > 0 && err == nil {
		head := heads[0]
		if head.Agent != config.ExternalAgent && !slices.ContainsFunc(agents, func(a steerway.Agent) bool { return a.Name == head.Agent }) {
			agents = append(agents, restoringAgent(head.Agent, h.opts))
		}
		var children []store.Head
		children, err = h.subagentsOf(ctx, head.ID)
		heads = append(heads[1:], children...)
	}
	return agents, err
}

// subagentsOf finds a session's own subagents by their numbers, since a store lists only root sessions.
func (h *Host) subagentsOf(ctx context.Context, parent string) (all []store.Head, _ error) {
	for first := 1; ; first += subagentBatch {
		ids := make([]string, subagentBatch)
		for i := range ids {
			ids[i] = fmt.Sprintf("%s~%d", parent, first+i)
		}
		heads, err := h.db.Heads(ctx, store.Query{IDs: ids})
		if err != nil || len(heads) == 0 {
			return all, err
		}
		all = append(all, heads...)
	}
}

// restoringAgent returns an agent that has no model, and has tools only so that a rewind can put their files back.
func restoringAgent(name string, opts Options) steerway.Agent {
	return steerway.Agent{
		Name: name,
		Loop: func(context.Context, *steerway.Turn) error { return errors.New("this server runs no turn") },
		MoreTools: func(_ context.Context, _ string, settings event.Settings) ([]steerway.Tool, error) {
			place := Options{Folder: opts.Folder, Workspace: settings.Workspace}
			tools, err := workspace.Tools(workspace.Options{Protect: protectedPaths(place)})
			return append(tools, demo.Tools(opts.Folder.file(demoFolder))...), err
		},
	}
}

// openAlone opens the folder's SQLite file for `steerway serve`. It waits for a command whose server
// has no address, since that one is private or on its way out.
func openAlone(ctx context.Context, folder Folder) (store.Store, error) {
	isBrief := func() bool {
		live, _, _ := folder.processes() // after an error there is nobody to wait for
		return slices.ContainsFunc(live, func(o Owner) bool { return o.URL == "" })
	}
	for deadline := time.Now().Add(handover); ; {
		wasBrief := isBrief()
		db, err := openStore(ctx, folder, sqlite.Open)
		if !errors.Is(err, errOwned) || !wasBrief && !isBrief() || time.Now().After(deadline) {
			return db, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}
