// Package host runs a server on a data folder, or finds one that runs there. A folder
// has either one `steerway serve`, which runs every session, or replicas of one PostgreSQL
// database, or any number of chat, run and acp commands, each with a server that runs only
// that command's sessions. A command that needs no model can also have a private server (stored.go).
package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	driver "modernc.org/sqlite"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/cli/telemetry"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
	"github.com/steerway/steerway/store/sqlite"
)

const (
	defaultAddr   = "127.0.0.1:7420"
	defaultGrace  = 10 * time.Second
	shortestLease = 100 * time.Millisecond
	// lastReplies is how long requests get to end once the runtime has.
	lastReplies = time.Second
)

var errOwned = errors.New("another server is using the data folder")

// Options are the settings of a server. Empty ones take their defaults.
type Options struct {
	Folder                            Folder
	Addr                              string
	Config, Model, BaseURL, Workspace string
	ContextWindow, MaxOutput, Effort  string
	Lease                             time.Duration
	AutoApprove                       bool
	CORSOrigins                       []string
	Concurrency                       int
	Memory                            int64
	EraseIdleAfter                    time.Duration
	MetricsAddr, OTLPEndpoint         string
	// DB is the URL of a PostgreSQL database, to use in place of the folder's file.
	DB string
	// Grace, unless nil, is how long running calls get to finish at shutdown.
	Grace  *time.Duration
	Logger *slog.Logger

	// The rest is for [NewLink]. Command is chat, run or acp. Its server takes a free
	// port if Addr is empty and the usual one is taken.
	Command string
	// Session, unless empty, is the one to open. With Latest, that is the most recent
	// one whose id begins with Session, if there is any.
	Session string
	Latest  bool
	// Join lets the link use the server of another command that has Session.
	Join bool
	// SessionMCP, unless nil, lets [Host.Attach] give MCP servers to single sessions.
	SessionMCP *SessionMCP
	// Warn tells the person something that they should know.
	Warn func(format string, args ...any)

	// modelFor, unless empty, is the root session that a restart chose Model for. The others keep theirs.
	modelFor string
	// chosen has what restarts chose for each root session. The log remembers a model only once it has run.
	chosen map[string]modelFlags
}

// Host is a running server.
type Host struct {
	Owner Owner
	// Addr is where it listens.
	Addr *net.TCPAddr
	// TokenSource is the variable or the file that holds Token.
	Token, TokenSource string
	// Config is the path of the config file that it read, if any.
	Config string
	// Failed gets the error if it stops listening by itself.
	Failed <-chan error

	opts     Options
	plan     plan
	db       store.Store
	runtime  *steerway.Runtime
	handler  *server.Server
	observer *telemetry.Observer
	tracer   *telemetry.Tracer
	metrics  *http.Server
	http     *http.Server
	withdraw func()
	mcp      mcpServers
	// registration is nil for `steerway serve`.
	registration *registration
	// rewinds counts the requests for one that are being served.
	rewinds atomic.Int64
}

func newHost(opts Options) *Host {
	workspace, _ := filepath.Abs(opts.Workspace) // the tools report a folder that is gone
	return &Host{
		opts: opts, observer: telemetry.New(opts.Logger),
		Owner: Owner{ID: rand.Text(), Started: time.Now().UnixNano(), PID: os.Getpid(), Command: opts.Command, AutoApprove: opts.AutoApprove, Workspace: workspace},
	}
}

// Start opens the data folder, creating it if need be, and runs all its sessions. A
// start that fails has run no turn.
func Start(ctx context.Context, opts Options) (*Host, error) {
	if err := opts.Folder.checkTokenIsOwn(opts.Workspace); err != nil {
		return nil, err
	}
	h := newHost(opts)
	if err := h.prepare(storedSession{}); err != nil {
		return nil, err
	}
	// Two servers on one folder usually share a port too; the folder is the cause.
	if servers, err := opts.Folder.servers("", false); err == nil && (opts.DB == "" || servers[0].Database == "") {
		return nil, opts.Folder.ownedBy(servers[0])
	} else if err != nil && !errors.Is(err, ErrNoServer) {
		return nil, err
	}
	if err := h.start(ctx); err != nil {
		return nil, err
	}
	return h, nil
}

// prepare checks the settings and plans the agents. It changes nothing outside h.
func (h *Host) prepare(reopened storedSession) (err error) {
	opts := h.opts
	if opts.Lease != 0 && opts.Lease < shortestLease {
		return fmt.Errorf("--lease: %v is too short; use at least %v", opts.Lease, shortestLease)
	}
	if err := server.CheckOrigins(opts.CORSOrigins); err != nil {
		return fmt.Errorf("--cors-origin: %w", err)
	}
	if h.Token, err = tokenFromEnvironment(); err != nil {
		return err
	}
	if h.plan, err = newPlan(opts, reopened); err != nil {
		return err
	}
	first := h.plan.file.Agents[0]
	h.Config, h.TokenSource = h.plan.path, tokenVariable
	h.Owner.Agent, h.Owner.Model = first.Name, cmp.Or(strings.TrimSuffix(h.plan.agents[0].ModelName, ownURLMark), "external")
	h.Owner.Demos, h.Owner.TokenIsGiven = h.plan.demos, h.Token != ""
	for _, agent := range h.plan.agents {
		if agent.External {
			h.Owner.External = append(h.Owner.External, agent.Name)
		} else {
			h.Owner.Models = append(h.Owner.Models, AgentModel{agent.Name, strings.TrimSuffix(agent.ModelName, ownURLMark)})
		}
	}

	opts.Config, opts.Addr, opts.Model, opts.BaseURL = h.Config, cmp.Or(opts.Addr, defaultAddr), h.Owner.Model, first.BaseURL.Text
	opts.ContextWindow, opts.MaxOutput, opts.Effort = first.ContextWindow.Text, first.MaxOutput.Text, first.Effort.Text
	h.Owner.Settings = opts.settings()
	return nil
}

// undo is deferred, to release something if the caller fails.
func undo(err *error, release func() error) {
	if *err != nil {
		_ = release() // the first error is the one to act on
	}
}

// start serves a prepared host. The runtime comes last, so that a failure runs no turn.
func (h *Host) start(ctx context.Context) (err error) {
	opts, plan := h.opts, h.plan
	listener, err := listen(opts)
	if err != nil {
		return err
	}
	defer undo(&err, listener.Close)
	if h.mcp, err = plan.connect(ctx, opts); err != nil {
		return err
	}
	defer undo(&err, h.mcp.close)
	h.equipSessionMCP()
	if h.db == nil {
		if h.db, err = openDatabase(ctx, opts); err != nil {
			return err
		}
		defer undo(&err, h.db.Close)
	}
	if shared, is := h.db.(*postgres.Store); is {
		h.Owner.Database = shared.String()
	}
	defer undo(&err, h.stopExports)
	if err := h.export(opts); err != nil {
		return err
	}
	if err := opts.Folder.exclusively(h.furnishFolder); err != nil {
		return err
	}
	h.Addr, _ = listener.Addr().(*net.TCPAddr)
	h.Owner.URL = localURL(*h.Addr)
	if err := h.announce(); err != nil {
		return err
	}
	defer undo(&err, func() error { h.withdraw(); return nil }) //nolint:unparam // undo takes releases that can fail

	limits := plan.file.Limits
	h.runtime, err = steerway.New(steerway.Config{
		Store: h.db, Runs: h.runs(opts.Logger), Agents: plan.agents, Lease: opts.Lease, Logger: opts.Logger,
		Observe: h.observe, BeforeStore: h.beforeStore(), EraseIdleAfter: opts.EraseIdleAfter,
		KeepChanges: plan.file.KeepChanges,
		Limits: steerway.Limits{
			TextBytes: limits.TextBytes, ImageBytes: limits.BodyBytes, PendingBytes: limits.PendingBytes, ParallelCalls: limits.ParallelCalls,
			Pending: limits.Pending, Steps: limits.Steps, Depth: limits.Depth, Concurrency: opts.Concurrency,
			MemoryBytes: limitMemory(opts.Memory),
		},
	})
	if err != nil {
		return err
	}
	defer undo(&err, h.runtime.Close)
	if err := h.startWebhooks(ctx); err != nil {
		return err
	}
	h.observer.ShowWaitingTurns(h.runtime.WaitingTurns)
	h.handler, err = server.New(h.runtime, server.Options{
		Token: h.Token, CORSOrigins: opts.CORSOrigins, MaxBody: int64(limits.BodyBytes), Logger: opts.Logger,
		Streams: limits.Streams, Refused: h.observer.Refused,
	})
	if err != nil {
		return err
	}
	h.observer.WatchMemory(h.runtime.MemoryLimit(), h.handler.Memory)
	plan.warnOfExposure(opts)
	h.serve(listener, opts.Logger)
	return nil
}

// furnishFolder makes the files that the folder's servers share, where they are missing.
func (h *Host) furnishFolder() (err error) {
	folder := h.opts.Folder
	if err := folder.ignoreInGit(h.opts.Workspace); err != nil {
		h.opts.Logger.Warn("could not have git ignore the data folder; keep its token and sessions out of commits", "error", err)
	}
	if folder.isProject(h.opts.Workspace) {
		if err := folder.completeProject(); err != nil {
			return err
		}
	}
	if h.registration == nil {
		if err := h.recordServed(); err != nil {
			return err
		}
	}
	if h.Token == "" {
		h.TokenSource = folder.file(tokenFile)
		h.Token, err = folder.tokenOrNew()
	}
	return err
}

// announce lets clients find the server, until h.withdraw is called.
func (h *Host) announce() (err error) {
	if h.registration == nil {
		h.withdraw, err = h.opts.Folder.announceServe(h.Owner)
		return err
	}
	closing := h.Owner
	closing.URL = ""
	h.withdraw = func() { _ = h.registration.announce(closing) } // the record goes in any case when the shutdown ends
	return h.registration.announce(h.Owner)
}

func listen(opts Options) (net.Listener, error) {
	addr := cmp.Or(opts.Addr, defaultAddr)
	listener, err := net.Listen("tcp", addr)
	switch {
	case err == nil:
		return listener, nil
	case opts.Command != "" && opts.Addr == "":
		return net.Listen("tcp", "127.0.0.1:0")
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use; stop the program that listens there, or choose another --addr (port 0 takes a free one)", addr)
	}
	return nil, fmt.Errorf("cannot listen on %q; give --addr as HOST:PORT, such as %s: %w", addr, defaultAddr, err)
}

func localURL(addr net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + addr.String()
}

func openStore[S store.Store](ctx context.Context, folder Folder, open func(context.Context, string) (S, error)) (store.Store, error) {
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data folder; choose another --data: %w", err)
	}
	// fdatasync skips only the file's timestamps, so commits are as durable and
	// often faster. Where it is unavailable, the driver keeps to fsync.
	_, _ = driver.Fdatasync(true)
	db, err := open(ctx, folder.file(databaseFile))
	if errors.Is(err, sqlite.ErrLocked) {
		return nil, fmt.Errorf("%w %s; stop it, or give this one another --data", errOwned, folder)
	} else if err != nil {
		return nil, fmt.Errorf("%w (--data names another folder)", err)
	}
	_ = os.Remove(folder.file(replicaLock)) // there is seldom one
	return db, nil
}

func (h *Host) serve(listener net.Listener, logger *slog.Logger) {
	h.http = &http.Server{
		Handler: http.HandlerFunc(h.route), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	h.Failed = failed
	go func() {
		if err := h.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			failed <- fmt.Errorf("stopped listening on %s: %w", h.Addr, err)
		}
	}()
}

// Shutdown ends streams, and gives running calls the grace time to finish, or until ctx ends.
// Meanwhile it is not ready, but still takes messages, since a load balancer
// needs time to notice. Open turns go on at the next server that has the store.
func (h *Host) Shutdown(ctx context.Context) error {
	grace := defaultGrace
	if h.opts.Grace != nil {
		grace = *h.opts.Grace
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	// A rewind stops the turn that a run waits for, and no other server would finish it.
	for h.registration != nil && h.rewinds.Load() > 0 && pause(ctx) == nil {
	}
	// The record goes first: once the port is free, another program may take it.
	h.withdraw()
	h.handler.Drain()
	h.http.SetKeepAlivesEnabled(false) // so that a client's next request may go elsewhere
	_ = h.runtime.Shutdown(ctx)        // the end of the grace is no failure, and Close returns any other
	err := h.runtime.Close()
	if h.registration != nil {
		err = errors.Join(err, h.registration.close())
	}

	requests, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastReplies)
	defer cancel()
	if h.http.Shutdown(requests) != nil {
		_ = h.http.Close() // whoever is cut off repeats the request under its id
	}
	return errors.Join(err, h.stopExports(), h.mcp.close())
}
