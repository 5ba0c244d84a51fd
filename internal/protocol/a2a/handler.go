// Package a2a serves a runtime over the Agent2Agent protocol, 1.0 and 0.3, as
// JSON-RPC. A context is a session, and a task is the turn of the message that
// began it. Tasks are read from the view, so nothing is kept here.
//
// Begin at [Serve]. send.go decodes a message, and task.go and show.go encode the view.
// console.go and consoleshow.go do the same for what protoAgent's console adds to the protocol.
package a2a

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// Request is what the server knows about one JSON-RPC request.
type Request struct {
	Runtime *steerway.Runtime
	Caller  protocol.Caller
	// Refusal returns what the caller may be told of an error.
	Refusal func(error) event.Error
	// Body is the request's, which has been read.
	Body []byte
	// Waiting ends streams, and makes a blocking send answer with the task as it
	// stands. It must end when the request's context does.
	Waiting context.Context
	// KeepAlive is the time between the comments of a stream.
	KeepAlive time.Duration
}

// Serve answers r in the version that it asks for. w must be an http.Flusher.
func Serve(w http.ResponseWriter, r *http.Request, req Request) {
	transport := a2asrv.NewJSONRPCHandler
	if version := r.Header.Get(a2a.SvcParamVersion); version == "" || version == string(a2av0.Version) {
		transport = a2av0.NewJSONRPCHandler
	}
	// The 0.3 transport gives its errors no type.
	w.Header().Set("Content-Type", "application/json")
	// The transports log each client that leaves as an error.
	ctx := log.AttachLogger(r.Context(), slog.New(slog.DiscardHandler))
	body, refusals := checkParams(req.Body)
	versionChecked := &a2asrv.InterceptedHandler{Handler: handler{req}, Interceptors: refusals}
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	transport(versionChecked, a2asrv.WithTransportKeepAlive(req.KeepAlive)).ServeHTTP(w, r)
}

type handler struct{ Request }

// needForTask lets a sender at its own task, and anyone else by scope.
func (h handler) needForTask(t *task, scope event.Scope) error {
	if h.began(t) {
		return nil
	}
	return h.Caller.Need("a task from another sender", scope)
}

// steerer names the caller in its steers and approvals. An approval overrides the
// steers of its own sender and no others. The server's token has no name, so it is
// given one that sets these steers apart from those that it sends in other ways.
func (h handler) steerer() string { return cmp.Or(h.Caller.Name, "owner via A2A") }

// began reports whether the caller sent the message that began a task.
func (h handler) began(t *task) bool { return h.Caller.Reader(t.Session).Sent(t.Receipt) }

func (h handler) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	if err := checkHistoryLength(req.HistoryLength); err != nil {
		return nil, h.refusal(err)
	}
	t, err := h.read(ctx, req.ID)
	if err != nil {
		return nil, h.refusal(err)
	}
	return h.show(t, req.HistoryLength), nil
}

func (h handler) read(ctx context.Context, id a2a.TaskID) (*task, error) {
	if err := h.Caller.Need("reading a task", event.ScopeRead, event.ScopeSend); err != nil {
		return nil, err
	}
	t, err := h.load(ctx, id)
	if err != nil {
		return nil, err
	}
	return t, h.needForTask(t, event.ScopeRead)
}

func (h handler) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return h.stream(nil, func() (*task, error) {
		t, err := h.read(ctx, req.ID)
		if err == nil && t.state().Terminal() {
			err = a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended, so nothing will follow; get it instead")
		}
		return t, err
	})
}

func (h handler) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	t, err := h.cancel(ctx, req.ID)
	if err != nil {
		return nil, h.refusal(err)
	}
	if t.state() != a2a.TaskStateCanceled {
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, "the task has already ended; get it to see how")
	}
	return h.show(t, nil), nil
}

// cancel withdraws a task that has not begun, and stops one that has. It returns
// the task as it ended.
func (h handler) cancel(ctx context.Context, id a2a.TaskID) (*task, error) {
	if err := h.Caller.Need("cancelling a task", event.ScopeSend, event.ScopeControl, event.ScopeStop); err != nil {
		return nil, err
	}
	t, err := h.load(ctx, id)
	if err != nil {
		return nil, err
	}
	// The scope stop ends a turn, but withdraws no message.
	scope := event.ScopeControl
	if t.Turn != 0 && h.Caller.Has(event.ScopeStop) {
		scope = event.ScopeStop
	}
	if err := h.needForTask(t, scope); err != nil || t.state().Terminal() {
		return t, err
	}
	session := h.Runtime.Session(t.Session)
	_, err = session.Cancel(ctx, t.ID)
	if late, is := errors.AsType[*event.Error](err); is && late.Code == event.ErrNotPending && late.Receipt.State == event.MessageDelivered {
		if err := h.Caller.Need("cancelling a task that has begun", event.ScopeControl, event.ScopeStop); err != nil {
			return nil, err
		}
		_, err = session.Interrupt(ctx, event.Stop{Turn: late.Receipt.Turn})
	}
	// These two say that the task ended first.
	if err != nil && !errors.Is(err, event.ErrNotPending) && !errors.Is(err, event.ErrTurnMismatch) {
		return nil, err
	}
	return h.load(ctx, id)
}

var protocolErrors = map[event.Code]error{
	event.ErrForbidden:       a2a.ErrUnauthorized,
	event.ErrNotFound:        a2a.ErrTaskNotFound,
	event.ErrInvalid:         a2a.ErrInvalidParams,
	event.ErrTooLarge:        a2a.ErrInvalidParams,
	event.ErrIDConflict:      a2a.ErrInvalidParams,
	event.ErrInvalidAnswer:   a2a.ErrInvalidParams,
	event.ErrNotPending:      a2a.ErrUnsupportedOperation,
	event.ErrSessionClosed:   a2a.ErrUnsupportedOperation,
	event.ErrAlreadyAnswered: a2a.ErrUnsupportedOperation,
	event.ErrQuestionClosed:  a2a.ErrUnsupportedOperation,
	event.ErrInboxFull:       a2a.ErrServerError,
	event.ErrUnavailable:     a2a.ErrServerError,
}

// refusal gives an error the protocol's code, and keeps Steerway's in its data.
func (h handler) refusal(err error) error {
	if worded, is := errors.AsType[*a2a.Error](err); is {
		return worded
	}
	refusal := h.Refusal(err)
	kind, known := protocolErrors[refusal.Code]
	if !known {
		kind = a2a.ErrInternalError
	}
	return a2a.NewError(kind, refusal.Detail).WithErrorInfoMeta(map[string]string{"code": string(refusal.Code)})
}

func errNoPush() error {
	return a2a.NewError(a2a.ErrPushNotificationNotSupported, "this agent sends no push notifications; subscribe to the task, or get it")
}

func (handler) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, errNoPush()
}

func (handler) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, errNoPush()
}

func (handler) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, errNoPush()
}

func (handler) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return errNoPush()
}

func (handler) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "this agent has only its public card, at "+CardPath)
}
