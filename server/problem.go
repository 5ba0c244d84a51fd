package server

import (
	"errors"
	"net/http"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/memory"
)

const problemType = "application/problem+json"

// The refusals that only HTTP has.
const (
	errMalformed            = protocol.ErrMalformed
	errMethod    event.Code = "method_not_allowed"
	errTimeout   event.Code = "request_timeout"
)

var statuses = map[event.Code]int{
	errMalformed:             http.StatusBadRequest,
	event.ErrUnauthorized:    http.StatusUnauthorized,
	event.ErrForbidden:       http.StatusForbidden,
	event.ErrNotFound:        http.StatusNotFound,
	errMethod:                http.StatusMethodNotAllowed,
	errTimeout:               http.StatusRequestTimeout,
	event.ErrIDConflict:      http.StatusConflict,
	event.ErrTurnMismatch:    http.StatusConflict,
	event.ErrNotPending:      http.StatusConflict,
	event.ErrEditConflict:    http.StatusConflict,
	event.ErrSessionClosed:   http.StatusConflict,
	event.ErrAlreadyAnswered: http.StatusConflict,
	event.ErrQuestionClosed:  http.StatusConflict,
	event.ErrNotRunning:      http.StatusConflict,
	event.ErrNothingToRetry:  http.StatusConflict,
	event.ErrLeaseLost:       http.StatusConflict,
	event.ErrStepMismatch:    http.StatusConflict,
	event.ErrTooLarge:        http.StatusRequestEntityTooLarge,
	event.ErrInvalid:         http.StatusUnprocessableEntity,
	event.ErrInvalidAnswer:   http.StatusUnprocessableEntity,
	event.ErrCursorExpired:   http.StatusGone,
	event.ErrInboxFull:       http.StatusTooManyRequests,
	event.ErrTooManyStreams:  http.StatusTooManyRequests,
	event.ErrUnreadable:      http.StatusInternalServerError,
	event.ErrInternal:        http.StatusInternalServerError,
	event.ErrUnavailable:     http.StatusServiceUnavailable,
}

// problem is an error as RFC 9457 shapes it.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	event.Error
}

// problemOf logs what is the server's own fault, and keeps the text of an
// unexpected error from the client.
func (x *exchange) problemOf(err error) problem {
	refusal, known := errors.AsType[*event.Error](err)
	// The store's errors name its file, or its host and its user.
	scoped := !x.caller.owner && x.caller.Name != ""
	switch {
	case known && refusal.Code == event.ErrNotFound && x.caller.Prefix != "" && x.isSessionAbsent():
		refusal = x.errNoSession()
	case errors.Is(err, engine.ErrStopNotStored) && !scoped:
		refusal = event.ErrUnavailable.Errorf("%v", err) // with the store's error
	case errors.Is(err, engine.ErrStopNotStored), errors.Is(err, memory.ErrNoRoom):
	case known && refusal.Code == event.ErrUnavailable && scoped:
		refusal = event.ErrUnavailable.Errorf("the server or its database is unavailable, and a change may or may not be stored; repeat it under the same id")
	case known && refusal.Code == event.ErrUnreadable && scoped:
		refusal = event.ErrUnreadable.Errorf("the session's log is damaged or from a later version, and the server's log says more; ask whoever runs it")
	case known && statuses[refusal.Code] != 0:
	case x.ctx.Err() != nil && errors.Is(err, x.ctx.Err()):
		refusal = event.ErrUnavailable.Errorf("the request was cut short, and a change may or may not be stored; repeat it under the same id")
	default:
		refusal = event.ErrInternal.Errorf("the server failed, and its log says why; a change may or may not be stored")
	}
	if x.server.refused != nil {
		x.server.refused(refusal.Code)
	}
	status := statuses[refusal.Code]
	if status == http.StatusInternalServerError {
		x.server.logger.Error("a request failed", "method", x.r.Method, "path", x.r.URL.Path, "error", err)
	}
	return problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Error: *refusal}
}

func (x *exchange) refuse(err error) {
	p := x.problemOf(err)
	if x.begun {
		return
	}
	switch p.Status {
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		x.w.Header().Set("Retry-After", "1")
	}
	_ = x.json(p.Status, problemType, p) // a problem always encodes
}
