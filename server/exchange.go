package server

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
	"github.com/steerway/steerway/internal/runtime/memory"
)

const writePiece = 64 << 10

// exchange is one request and its reply.
type exchange struct {
	server *Server
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	caller caller
	// session is the one that the path names.
	session *steerway.Session
	// words, numbers and flags are the query's values, defaults included.
	words   map[string]string
	numbers map[string]int64
	flags   map[string]bool
	// isStop is the route's.
	isStop bool
	// counted is what the request counts against as a stream or a long-poll, or nil.
	counted *openStreams
	// bodyMemory has room for a large body, and the account of ctx for a large reply.
	bodyMemory *memory.Account
	// begun says that the status has left, so no problem can follow.
	begun bool
}

// id is the message, question or call that the path names.
func (x *exchange) id() string { return x.r.PathValue("id") }

// ok replies 200 with value, unless there is an error.
func (x *exchange) ok(value any, err error) error {
	if err != nil {
		return err
	}
	return x.json(http.StatusOK, "application/json", value)
}

// json replies with as much of value as the caller may see.
func (x *exchange) json(status int, contentType string, value any) error {
	value, err := x.filter(value)
	if err != nil {
		return err
	}
	if session, ok := value.(event.Session); ok && hasLargeInbox(session) {
		return x.sendInPieces(status, contentType, session)
	}
	var body bytes.Buffer
	if err := plainjson.Write(&body, value); err != nil {
		return err
	}
	x.send(status, contentType, body.Bytes())
	return nil
}

func (x *exchange) send(status int, contentType string, body []byte) {
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.begin(status)
	_ = x.write(context.Background(), body) // only a client that has left makes it fail
}

func (x *exchange) begin(status int) {
	x.allowWriting(x.server.patience.write)
	x.w.WriteHeader(status)
	x.begun = true
}

// write gives each piece its own deadline, which tells a slow reader from a
// stuck one.
func (x *exchange) write(ctx context.Context, data []byte) error {
	for piece := range slices.Chunk(data, writePiece) {
		x.allowWriting(x.server.patience.write)
		// Checked second, so that whoever ends ctx has the last word on the deadline.
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := x.w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (x *exchange) allowWriting(d time.Duration) {
	// A writer without deadlines, such as a test's recorder, is still served.
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(d))
}

// untilDrained returns a context that ends with the request, at Drain, or when
// the caller's grant expires or is revoked.
func (x *exchange) untilDrained() (context.Context, context.CancelFunc) {
	var ctx context.Context
	var cancel context.CancelFunc
	if x.caller.Expires.IsZero() {
		ctx, cancel = context.WithCancel(x.ctx)
	} else {
		ctx, cancel = context.WithDeadline(x.ctx, x.caller.Expires)
	}
	stop := context.AfterFunc(x.server.draining, cancel)
	unwatch := x.server.revocations.watch(x.caller, cancel)
	return ctx, func() { stop(); unwatch(); cancel() }
}
