package server

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol/a2a"
)

const a2aPath = "/a2a"

func a2aRoutes() []route {
	return []route{{
		method: "GET", path: a2a.CardPath, name: "getAgentCard", about: "Describe the agent to A2A clients",
		public: true, action: action{run: getAgentCard}, refusals: []event.Code{errMalformed},
		replies: map[int]any{200: media{[]string{"application/json"}, "An agent card, for A2A 1.0 and 0.3."}},
	}, {
		method: "POST", path: a2aPath, name: "callA2A", about: "Take a JSON-RPC request of the A2A protocol",
		scopes:  []event.Scope{event.ScopeRead, event.ScopeSend, event.ScopeControl, event.ScopeStop, event.ScopeAnswer, event.ScopeApprove},
		proviso: "Each method needs the scope that the same act needs on the other routes.",
		headers: []param{{name: "A2A-Version", about: "1.0, or 0.3, the default."}},
		action:  action{run: serveA2A}, refusals: tooManyStreams,
		replies: map[int]any{200: media{[]string{"application/json", "text/event-stream"}, "A JSON-RPC response, or a stream of them."}},
	}}
}

func getAgentCard(x *exchange) error {
	base, err := baseURL(x.r)
	if err != nil {
		return err
	}
	card, err := a2a.Card(x.ctx, base+a2aPath)
	if err == nil {
		x.send(http.StatusOK, "application/json", card)
	}
	return err
}

func serveA2A(x *exchange) error {
	body, err := x.readText()
	if err != nil {
		return err
	}
	if err := x.checkRevoked(); err != nil {
		return err
	}
	if a2a.Waits(body) {
		if err := x.countStream(); err != nil {
			return err
		}
	}
	waiting, end := x.untilDrained()
	w := &a2aWriter{x: x, waiting: waiting, end: end}
	defer w.close()
	a2a.Serve(w, x.r.WithContext(x.ctx), a2a.Request{
		Runtime: x.server.rt, Caller: x.caller.Caller, Body: body,
		Refusal: func(err error) event.Error { return x.problemOf(err).Error },
		Waiting: waiting, KeepAlive: min(x.server.patience.quiet, a2aKeepAlive),
	})
	return nil
}

// a2aKeepAlive is below the 5 s after which the Python SDK gives up by default.
const a2aKeepAlive = 3 * time.Second

// a2aWriter gives the protocol's transports the deadlines of every other reply.
type a2aWriter struct {
	x *exchange
	// waiting ends at Drain or with the caller's grant, and end ends it.
	waiting   context.Context
	end       context.CancelFunc
	streaming bool
	keeper    sync.WaitGroup
}

func (w *a2aWriter) Header() http.Header { return w.x.w.Header() }

func (w *a2aWriter) WriteHeader(status int) {
	w.x.begin(status)
	if w.streaming = w.Header().Get("Content-Type") == "text/event-stream"; w.streaming {
		w.keeper.Go(func() {
			<-w.waiting.Done()
			w.x.allowWriting(lastWrite) // frees a write that is stuck
		})
	}
}

func (w *a2aWriter) Write(data []byte) (written int, _ error) {
	w.x.begun = true
	for piece := range slices.Chunk(data, writePiece) {
		w.x.allowWriting(w.x.server.patience.write)
		if w.streaming && w.waiting.Err() != nil {
			w.x.allowWriting(lastWrite)
		}
		n, err := w.x.w.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *a2aWriter) Flush() { (&stream{x: w.x, ctx: w.waiting, end: w.end}).send(nil) }

func (w *a2aWriter) close() {
	w.end()
	w.keeper.Wait()
}
