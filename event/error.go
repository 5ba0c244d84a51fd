package event

import "fmt"

// Code is the stable name of a refusal, the same in Go and over HTTP. Match it
// with errors.Is.
type Code string

func (c Code) Error() string { return string(c) }

// The codes.
const (
	ErrInvalid         Code = "invalid"
	ErrTooLarge        Code = "too_large"
	ErrNotFound        Code = "not_found"
	ErrUnauthorized    Code = "unauthorized"
	ErrForbidden       Code = "forbidden"
	ErrIDConflict      Code = "id_conflict"
	ErrTurnMismatch    Code = "turn_mismatch"
	ErrInboxFull       Code = "inbox_full"
	ErrTooManyStreams  Code = "too_many_streams"
	ErrNotPending      Code = "not_pending"
	ErrEditConflict    Code = "edit_conflict"
	ErrSessionClosed   Code = "session_closed"
	ErrInvalidAnswer   Code = "invalid_answer"
	ErrAlreadyAnswered Code = "already_answered"
	ErrQuestionClosed  Code = "question_closed"
	ErrNotRunning      Code = "not_running"
	ErrNothingToRetry  Code = "nothing_to_retry"
	ErrLeaseLost       Code = "lease_lost"
	ErrStepMismatch    Code = "step_mismatch"
	// ErrCursorExpired means that changes which follow a cursor are no longer kept.
	ErrCursorExpired Code = "cursor_expired"
	// ErrUnavailable means that the store failed or the runtime is closing. A
	// change may or may not have been stored: repeat it under the same ID.
	ErrUnavailable Code = "unavailable"
	// ErrUnreadable means that a session's log is damaged, or holds an event
	// from a later version of Steerway.
	ErrUnreadable Code = "unreadable"
	// ErrInternal is a fault in Steerway itself.
	ErrInternal Code = "internal"
)

// Error is a refusal, with what to do about it.
type Error struct {
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// Receipt says where the message is, with ErrNotPending and ErrEditConflict.
	Receipt *Receipt `json:"receipt,omitempty"`
}

func (e *Error) Error() string { return e.Detail }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// Errorf makes an error with this code.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Detail: fmt.Sprintf(format, args...)}
}
