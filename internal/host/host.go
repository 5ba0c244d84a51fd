// Package host runs the server that owns a data folder, or finds the one that
// does.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	driver "modernc.org/sqlite"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/telemetry"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/store/sqlite"
)

const (
	defaultAddr   = "127.0.0.1:7420"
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
	EraseIdleAfter                    time.Duration
	MetricsAddr, OTLPEndpoint         string
	// DB is the URL of a PostgreSQL database, to use in place of the folder's file.
	DB string
	// Temporary marks a server that ends with the command that needed it. It
	// takes a free port if Addr is empty and the usual one is taken, and runs
	// only the sessions that are written to through it.
	Temporary bool
	Logger    *slog.Logger
}

// Host is a running server.
type Host struct {
	Owner Owner
	// Addr is where it listens.
	Addr *net.TCPAddr
	// TokenSource is the variable or the file that holds Token.
	Token, TokenSource string
	// Database names the PostgreSQL database, if any, without its password.
	Database string
	// Agents names those that it has.
	Agents []string
	// Failed gets the error if it stops listening by itself.
	Failed <-chan error

	runtime  *steerway.Runtime
	handler  *server.Server
	observer *telemetry.Observer
	tracer   *telemetry.Tracer
	metrics  *http.Server
	http     *http.Server
	withdraw func()
	mcp      mcpServers
	// attended is nil unless the server is temporary.
	attended *trees
}

// Start opens the data folder, creating it if need be, and serves it. The
// runtime comes last, so a start that fails has run no turn.
func Start(ctx context.Context, opts Options) (h *Host, err error) {
	if opts.Lease != 0 && opts.Lease < shortestLease {
		return nil, fmt.Errorf("--lease: %v is too short; use at least %v", opts.Lease, shortestLease)
	}
	if err := checkOrigins(opts.CORSOrigins); err != nil {
		return nil, err
	}
	token, err := tokenFromEnvironment()
	if err != nil {
		return nil, err
	}
	plan, err := newPlan(opts)
	if err != nil {
		return nil, err
	}
	// Two servers on one folder usually share a port too; the folder is the cause.
	if owner, err := opts.Folder.Owner(); err == nil {
		return nil, fmt.Errorf("%w %s: process %d, at %s; stop it, or give this one another --data", errOwned, opts.Folder, owner.PID, owner.URL)
	} else if !errors.Is(err, ErrNoServer) {
		return nil, err
	}
	undo := func(release func() error) {
		if err != nil {
			_ = release() // the first error is the one to act on
		}
	}
	listener, err := listen(opts)
	if err != nil {
		return nil, err
	}
	defer undo(listener.Close)
	servers, err := plan.connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer undo(servers.close)
	db, err := openDatabase(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer undo(db.Close)

	h = &Host{TokenSource: tokenVariable, mcp: servers, observer: telemetry.New(opts.Logger)}
	for _, agent := range plan.agents {
		h.Agents = append(h.Agents, agent.Name)
	}
	if shared, is := db.(replicaStore); is {
		h.Database = shared.String()
	}
	if opts.Temporary {
		h.attended = &trees{}
		db = attendedStore{db, h.attended, plan.agents}
	}
	defer undo(h.stopExports)
	if err := h.export(opts); err != nil {
		return nil, err
	}
	if token == "" {
		h.TokenSource = opts.Folder.file(tokenFile)
		if token, err = opts.Folder.tokenOrNew(); err != nil {
			return nil, err
		}
	}
	h.Token = token
	h.Addr, _ = listener.Addr().(*net.TCPAddr)
	h.Owner = Owner{
		URL: localURL(*h.Addr), PID: os.Getpid(),
		Agent: plan.agents[0].Name, Model: plan.model, AutoApprove: opts.AutoApprove, Temporary: opts.Temporary,
	}
	withdraw, err := opts.Folder.announce(h.Owner)
	if err != nil {
		return nil, err
	}
	h.withdraw = withdraw
	defer undo(func() error { withdraw(); return nil }) //nolint:unparam // undo takes releases that can fail

	limits := plan.file.Limits
	h.runtime, err = steerway.New(steerway.Config{
		Store: db, Agents: plan.agents, Lease: opts.Lease, Logger: opts.Logger,
		Observe: h.observe, EraseIdleAfter: opts.EraseIdleAfter,
		Limits: steerway.Limits{
			TextBytes: limits.TextBytes, ImageBytes: limits.BodyBytes,
			Pending: limits.Pending, Steps: limits.Steps, Depth: limits.Depth, Concurrency: opts.Concurrency,
		},
	})
	if err != nil {
		return nil, err
	}
	defer undo(h.runtime.Close)
	h.handler, err = server.New(h.runtime, server.Options{Token: token, CORSOrigins: opts.CORSOrigins, MaxBody: int64(limits.BodyBytes), Logger: opts.Logger})
	if err != nil {
		return nil, err
	}
	h.serve(listener, opts.Logger)
	return h, nil
}

// checkOrigins tries them on a handler that is never served, since the real one
// is made only once turns are running.
func checkOrigins(origins []string) error {
	if len(origins) == 0 {
		return nil
	}
	if _, err := server.New(&steerway.Runtime{}, server.Options{Token: "unused", CORSOrigins: origins}); err != nil {
		return fmt.Errorf("--cors-origin: %w", err)
	}
	return nil
}

func listen(opts Options) (net.Listener, error) {
	addr := cmp.Or(opts.Addr, defaultAddr)
	listener, err := net.Listen("tcp", addr)
	switch {
	case err == nil:
		return listener, nil
	case opts.Temporary && opts.Addr == "":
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

func openStore(ctx context.Context, folder Folder) (*sqlite.Store, error) {
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data folder; choose another --data: %w", err)
	}
	// fdatasync skips only the file's timestamps, so commits are as durable and
	// often faster. Where it is unavailable, the driver keeps to fsync.
	_, _ = driver.Fdatasync(true)
	db, err := sqlite.Open(ctx, folder.file(databaseFile))
	if errors.Is(err, sqlite.ErrLocked) {
		return nil, fmt.Errorf("%w %s; stop it, or give this one another --data", errOwned, folder)
	} else if err != nil {
		return nil, fmt.Errorf("%w (--data names another folder)", err)
	}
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

// TokenIsGiven reports whether Token came from the environment, and not from
// the data folder.
func (h *Host) TokenIsGiven() bool { return h.TokenSource == tokenVariable }

// Shutdown ends streams, and gives running calls until ctx ends to finish.
// Meanwhile it is not ready, but still takes messages, since a load balancer
// needs time to notice. Open turns go on at the next server that has the store.
func (h *Host) Shutdown(ctx context.Context) error {
	// The record goes first: once the port is free, another program may take it.
	h.withdraw()
	h.handler.Drain()
	h.http.SetKeepAlivesEnabled(false) // so that a client's next request may go elsewhere
	err := h.runtime.Shutdown(ctx)

	requests, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastReplies)
	defer cancel()
	if h.http.Shutdown(requests) != nil {
		_ = h.http.Close() // whoever is cut off repeats the request under its id
	}
	return errors.Join(err, h.stopExports(), h.mcp.close())
}
