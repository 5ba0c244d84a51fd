package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
	"github.com/steerway/steerway/internal/runtime/memory"
)

// memoryPatience is how long a request waits for room before it gets 503.
const memoryPatience = 20 * time.Second

// budgets are the server's parts of the runtime's memory limit.
type budgets struct{ bodies, replies, priority *memory.Budget }

func newBudgets(limit int64) budgets {
	return budgets{bodies: memory.NewBudget(limit / 8), replies: memory.NewBudget(limit / 8), priority: memory.NewBudget(limit / 8)}
}

// Memory returns the budgets that large work waits for, by name:
//
//   - "bodies", for large bodies of requests;
//   - "replies", for large replies and the replays of streams;
//   - "priority", for both of those in stops, answers and requests under a lease;
//   - "turns", which is the runtime's [steerway.Runtime.TurnMemory].
func (s *Server) Memory() map[string]steerway.MemoryBudget {
	return map[string]steerway.MemoryBudget{
		"bodies": steerway.MemoryBudget(s.budgets.bodies.Use()), "replies": steerway.MemoryBudget(s.budgets.replies.Use()),
		"priority": steerway.MemoryBudget(s.budgets.priority.Use()), "turns": s.rt.TurnMemory(),
	}
}

// openAccounts has the request's body and reads count against its caller, until release.
func (x *exchange) openAccounts(rt route) (release func()) {
	tenant := "tenant " + x.caller.Tenant
	switch {
	case x.caller.owner:
		tenant = "owner"
	case x.caller.Tenant == "":
		tenant = "token " + x.caller.Name
	}
	forBody, forReply := x.server.budgets.bodies, x.server.budgets.replies
	if rt.priority {
		// No such route has both a large body and a large reply, so none waits for itself.
		forBody, forReply = x.server.budgets.priority, x.server.budgets.priority
	}
	x.bodyMemory = forBody.Account(tenant, memoryPatience)
	replies := forReply.Account(tenant, memoryPatience)
	x.ctx = memory.WithAccount(x.ctx, replies)
	return func() {
		x.bodyMemory.Release()
		replies.Release()
	}
}

// readAll reads a small body at once, and the rest of a large one when there is room for it.
func (x *exchange) readAll(body io.Reader) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(body, memory.Small+1))
	if err != nil || len(start) <= memory.Small {
		return start, err
	}
	size := x.r.ContentLength
	if size < 0 {
		size = x.server.maxBody
	}
	err = x.bodyMemory.Reserve(x.ctx, int(size))
	// The wait was not the client's fault.
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(x.server.patience.body))
	if err != nil {
		// Many clients read no reply until they have sent everything.
		_, _ = io.Copy(io.Discard, body)
		return nil, err
	}
	whole := bytes.NewBuffer(make([]byte, 0, max(x.r.ContentLength, 0)+bytes.MinRead))
	whole.Write(start)
	_, err = whole.ReadFrom(body)
	x.bodyMemory.Settle(whole.Len())
	return whole.Bytes(), err
}

func hasLargeInbox(session event.Session) bool {
	size := 0
	for _, m := range session.Inbox {
		size += len(m.Text)
	}
	return size > memory.Small
}

// sendInPieces encodes a session's pending messages one at a time. Encoding them
// together would take several times their size again.
func (x *exchange) sendInPieces(status int, contentType string, session event.Session) error {
	withoutInbox := struct {
		event.Session
		Inbox []event.Receipt `json:"inbox,omitempty"`
	}{Session: session}
	var piece bytes.Buffer
	if err := plainjson.Write(&piece, withoutInbox); err != nil {
		return err
	}
	piece.Truncate(piece.Len() - len("}\n"))
	x.w.Header().Set("Content-Type", contentType)
	x.begin(status)
	separator := `,"inbox":[`
	for _, m := range session.Inbox {
		piece.WriteString(separator)
		if err := plainjson.Write(&piece, m); err != nil {
			return err
		}
		piece.Truncate(piece.Len() - len("\n"))
		if x.write(context.Background(), piece.Bytes()) != nil {
			return nil //nolint:nilerr // only a client that has left makes it fail
		}
		piece.Reset()
		separator = ","
	}
	_ = x.write(context.Background(), []byte("]}\n"))
	return nil
}
