// Package server serves a Steerway runtime over HTTP. It decides who may do and
// see what; every other rule is the runtime's. GET /openapi.json describes the
// routes, and GET / is the web console.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// Options configure a [Server].
type Options struct {
	// Token is the bearer token that may do everything, and from which scoped
	// tokens are made. It may be empty if Authorize is set.
	Token string
	// Authorize, if set, judges each request that carries neither Token nor a
	// token made from it. It is called concurrently, and must not read the body.
	// Its grant means what it would in a token, and needs a Name.
	// An error refuses the request: an [*event.Error] is sent as it is, but as
	// 401 if its code is not one of package event's. Any other gives 401 and is
	// not shown. A browser's request for a change is
	// refused first, unless it is from the server's origin or from CORSOrigins.
	Authorize func(*http.Request) (event.Grant, error)
	// CORSOrigins are those whose pages may call the server, such as
	// "https://app.example.com". There are no wildcards.
	CORSOrigins []string
	// MaxBody bounds a request's body, in bytes: 20 MiB if zero.
	MaxBody int64
	// Streams bounds the streams and long-polls that one tenant has open: 1,000 if zero.
	// Callers without a tenant are counted by name, and Token has no limit.
	Streams int
	// Refused, unless nil, is told the code of each error that a client is sent, for
	// metrics. It is called concurrently, and must return at once.
	Refused func(event.Code)
	// Logger is slog.Default() if nil. No message's text is logged.
	Logger *slog.Logger
}

// Server is an http.Handler. To mount it under a prefix, use http.StripPrefix.
// It sets its own deadlines for reading a body and for each write.
type Server struct {
	rt        *steerway.Runtime
	keys      *keys // nil without a token
	authorize func(*http.Request) (event.Grant, error)
	origins   map[string]bool
	maxBody   int64
	logger    *slog.Logger
	mux       *http.ServeMux
	document  func() ([]byte, error)
	patience  patience
	budgets   budgets

	revocations *revocations
	streams     streamCounts
	gatherer    feed.Gatherer
	refused     func(event.Code)

	draining context.Context
	drain    context.CancelFunc
}

type patience struct {
	body  time.Duration // for all of a request's body to arrive
	write time.Duration // for a reader to take one piece of a reply
	quiet time.Duration // between the comments of an event stream
}

// New makes a handler for rt, which stays the caller's to close.
func New(rt *steerway.Runtime, opts Options) (*Server, error) {
	token := strings.TrimSpace(opts.Token)
	switch {
	case rt == nil:
		return nil, errors.New("server: the runtime is nil; make one with steerway.New")
	case token == "" && opts.Authorize == nil:
		return nil, errors.New("server: Options.Token is empty; give it a secret, such as crypto/rand.Text(), or set Options.Authorize")
	case opts.Streams < 0:
		return nil, errors.New("server: Options.Streams is negative; give a number of streams, or 0 for 1,000")
	case opts.MaxBody < 0:
		return nil, errors.New("server: Options.MaxBody is negative; give a number of bytes, or 0 for 20 MiB")
	}
	origins, err := originsOf(opts.CORSOrigins)
	if err != nil {
		return nil, err
	}
	s := &Server{
		rt: rt, authorize: opts.Authorize, origins: origins, mux: http.NewServeMux(),
		maxBody: cmp.Or(opts.MaxBody, 20<<20), logger: cmp.Or(opts.Logger, slog.Default()),
		revocations: newRevocations(rt), refused: opts.Refused,
		streams:  streamCounts{limit: cmp.Or(opts.Streams, 1000), open: map[allowance]*openStreams{}},
		patience: patience{body: time.Minute, write: 30 * time.Second, quiet: 15 * time.Second},
	}
	s.budgets = newBudgets(rt.MemoryLimit())
	if token != "" {
		s.keys = keysOf(token)
	}
	s.draining, s.drain = context.WithCancel(context.Background())

	table := routes()
	// Making the document takes longer than all the rest of a start, and few servers are asked for it.
	s.document = sync.OnceValues(func() ([]byte, error) { return describe(table) })
	paths := map[string]map[string]route{}
	for _, rt := range table {
		if paths[rt.path] == nil {
			paths[rt.path] = map[string]route{}
		}
		paths[rt.path][rt.method] = rt
		if rt.method == http.MethodGet {
			paths[rt.path][http.MethodHead] = rt
		}
	}
	for pattern, methods := range paths {
		s.mux.Handle(pattern, s.handler(func(x *exchange) error { return x.dispatch(methods) }))
	}
	if err := s.serveConsole(); err != nil {
		return nil, fmt.Errorf("server: loading the console: %w", err)
	}
	s.mux.Handle("/", s.handler(noRoute))
	return s, nil
}

// Drain ends event streams, and makes long-polls answer with the present
// receipt, now and from now on. Call it before http.Server.Shutdown, which would
// wait for them. Other requests are still served.
func (s *Server) Drain() { s.drain() }

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		// Set this early because net/http also reads the body of a refused request.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.patience.body))
	}
	s.share(w.Header(), r)
	if isPreflight(r) {
		s.handler(preflight).ServeHTTP(w, r)
		return
	}
	// ServeMux would redirect an unclean path, and "DELETE …/messages/.." would
	// then name the session.
	escaped := r.URL.EscapedPath()
	if len(escaped) > len("//") {
		escaped = strings.TrimSuffix(escaped, "/")
	}
	if !strings.HasPrefix(escaped, "/") || path.Clean(escaped) != escaped {
		s.handler(noRoute).ServeHTTP(w, r)
		return
	}
	r = r.Clone(r.Context())
	r.URL.RawPath = escaped
	r.URL.Path, _ = url.PathUnescape(escaped) // EscapedPath is always well formed
	s.mux.ServeHTTP(w, r)
}

// handler turns the errors and panics of serve into problems.
func (s *Server) handler(serve func(*exchange) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{server: s, ctx: r.Context(), w: w, r: r, session: s.rt.Session(r.PathValue("session"))}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		defer func() {
			if cause := recover(); cause != nil {
				x.refuse(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		if err := serve(x); err != nil {
			x.refuse(err)
		}
	})
}

func noRoute(x *exchange) error {
	return event.ErrNotFound.Errorf("there is no route %.200q; GET /openapi.json lists them", x.r.URL.Path)
}

func (x *exchange) dispatch(methods map[string]route) error {
	rt, found := methods[x.r.Method]
	if !found {
		return x.wrongMethod(strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
	}
	if !rt.public {
		if err := x.admit(rt); err != nil {
			return err
		}
		if err := x.readQuery(rt.query); err != nil {
			return err
		}
	}
	defer x.uncountStream()
	defer x.openAccounts(rt)()
	return rt.action.run(x)
}

func (x *exchange) wrongMethod(allowed string) error {
	x.w.Header().Set("Allow", allowed)
	return errMethod.Errorf("this route does not take %.20q; use %s", x.r.Method, allowed)
}
