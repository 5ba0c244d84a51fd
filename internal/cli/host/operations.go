package host

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/telemetry"
	"github.com/steerway/steerway/store/sqlite"
)

const readyTimeout = 2 * time.Second

// Backup copies the folder's database to a new file, whether or not a server runs.
func (f Folder) Backup(ctx context.Context, target string) error {
	if f.usesPostgres() {
		return errors.New("the sessions are in PostgreSQL (the folder's last server had --db, or STEERWAY_DB is set); back that up with pg_dump")
	}
	if _, err := os.Stat(f.file(databaseFile)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the data folder %s has no database; name the server's with --data", f)
	}
	return sqlite.Backup(ctx, f.file(databaseFile), target)
}

// route answers an operator's requests, and leaves the rest to the API.
func (h *Host) route(w http.ResponseWriter, r *http.Request) {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	path := strings.TrimSuffix(r.URL.Path, "/")
	if !reads && strings.HasSuffix(path, "/rewind") {
		h.rewinds.Add(1)
		defer h.rewinds.Add(-1)
	}
	switch {
	case reads && path == "/readyz":
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if h.runtime.Ready(ctx) != nil {
			refuse(w, http.StatusServiceUnavailable, event.ErrUnavailable, "this server is not ready; try another, or again later")
		}
	case reads && path == "/metrics":
		if !h.hasOwnToken(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, event.ErrUnauthorized, `metrics need the server's own token; send the header "Authorization: Bearer TOKEN"`)
			return
		}
		h.observer.Metrics.ServeHTTP(w, r)
	case h.tracer != nil:
		h.handler.ServeHTTP(w, telemetry.WithTraceparent(r))
	default:
		h.handler.ServeHTTP(w, r)
	}
}

func (h *Host) hasOwnToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(strings.TrimSpace(token)), []byte(h.Token)) == 1
}

func refuse(w http.ResponseWriter, status int, code event.Code, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	problem := map[string]any{"type": "about:blank", "title": http.StatusText(status), "status": status, "code": code, "detail": detail}
	_ = json.NewEncoder(w).Encode(problem) // the client has gone
}

// export starts the traces and the metrics' own listener, if they are asked
// for. Call stopExports afterwards, even if it fails.
func (h *Host) export(opts Options) (err error) {
	if opts.OTLPEndpoint != "" {
		if h.tracer, err = telemetry.NewTracer(opts.OTLPEndpoint, tracedAgents(h.plan.agents), opts.Logger); err != nil {
			return err
		}
	}
	if opts.MetricsAddr == "" {
		return nil
	}
	listener, err := net.Listen("tcp", opts.MetricsAddr)
	if err != nil {
		return fmt.Errorf("cannot listen on %q; give --metrics-addr as a free HOST:PORT: %w", opts.MetricsAddr, err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", h.observer.Metrics)
	metrics := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	h.metrics = metrics
	opts.Logger.Info("serving metrics", "addr", listener.Addr().String())
	go func() {
		if err := metrics.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			opts.Logger.Error("stopped serving metrics", "error", err)
		}
	}()
	return nil
}

// tracedAgents returns what spans say about each agent, by its name.
func tracedAgents(agents []steerway.Agent) map[string]telemetry.Agent {
	all := map[string]telemetry.Agent{}
	for _, agent := range agents {
		var traced telemetry.Agent
		if !agent.External { // an external agent's model only writes its summaries
			kind, name := splitModel(strings.TrimSuffix(agent.ModelName, ownURLMark))
			traced.Provider, traced.Model = kind, cmp.Or(name, kind)
		}
		tools := agent.Tools
		if agent.MoreTools != nil {
			more, _ := agent.MoreTools(context.Background(), "", event.Settings{}) // only the end of its context is an error
			tools = slices.Concat(tools, more)
		}
		for _, tool := range tools {
			traced.Tools = append(traced.Tools, tool.Name)
		}
		all[agent.Name] = traced
	}
	return all
}

// beforeStore returns the runtime's Config.BeforeStore, which only tracing needs.
func (h *Host) beforeStore() func(context.Context, *steerway.Incoming) error {
	if h.tracer == nil {
		return nil
	}
	return h.tracer.BeforeStore
}

func (h *Host) stopExports() error {
	if h.tracer != nil {
		h.tracer.Close()
	}
	if h.metrics != nil {
		return h.metrics.Close()
	}
	return nil
}

func (h *Host) observe(session, agent string, e event.Event) {
	h.observer.Observe(session, agent, e)
	if h.tracer != nil {
		h.tracer.Observe(session, agent, e)
	}
}
