package store

import (
	"context"
	"errors"
	"time"
)

// Position is a place in a list of sessions that is ordered by a time and then by
// ID. To get the next page, pass the time and the ID of the last head. The zero
// Position is the start of the list.
type Position struct {
	Time time.Time
	ID   string
}

// Timers is a [Store] that keeps [Head.WakeAt].
type Timers interface {
	// Waking returns the sessions that q selects, whatever their Owner, Agent and
	// Due, ordered by WakeAt and then by ID. Sessions that wake later cost nothing.
	Waking(ctx context.Context, q WakeQuery) ([]Head, error)
}

// WakeQuery selects the sessions whose WakeAt is set, and is at or before By.
type WakeQuery struct {
	By time.Time
	// Prefix keeps the sessions whose ID begins with it.
	Prefix string
	// After continues an earlier page. Its Time is a WakeAt.
	After Position
	// Limit bounds the page. Zero means no bound.
	Limit int
}

// Catalog is a [Store] that keeps [Head.Tenant], [Head.Title] and [Head.Attention].
type Catalog interface {
	// Find returns a page of the root sessions that q selects.
	Find(ctx context.Context, q Search) ([]Head, error)
}

// Search selects root sessions. Each of Status, Prefix, Attention and Words narrows
// the selection unless it has its zero value.
type Search struct {
	Status    string
	Prefix    string
	Attention bool
	// Words must each occur in the Title or the ID, in any letter case. They are
	// plain text, not patterns, and have at most [MaxSearchBytes] together. Words
	// that few sessions have cost a look at all that the other fields select.
	Words []string

	// Recent orders the page by Updated, latest first, and then by ID. Otherwise the
	// order is by ID alone.
	Recent bool
	// After continues an earlier page. Its Time is an Updated, and is read only with
	// Recent. A session that is updated between two pages moves ahead of them both.
	// With a zero Time, only IDs that follow After.ID are selected, in either order.
	After Position
	// Limit bounds the page. Zero means no bound.
	Limit int
}

// MaxSearchBytes bounds the total size of [Search.Words]. More is an error.
const MaxSearchBytes = 512

// Outbox is a [Store] that keeps [Write.Changes] in one list for all sessions.
//
// A cursor is a place in that list: the number of changes before it, expired ones
// included. It means the same in every process. A reader that resumes from its
// cursor misses no change, and gets each session's in the order of their commits.
//
// Changes outlive a deleted session until they expire, so that a reader misses none.
// They must therefore hold nothing that a delete has to erase.
type Outbox interface {
	// Changes returns the changes after a cursor whose session's ID begins with
	// prefix, and the cursor to pass next. It returns at most limit of them, and at
	// most [MaxChangePage], which a limit of 0 asks for. It looks only so far ahead,
	// so a page may be empty with more to come: the reader has caught up when next
	// equals after. The error may be [ErrCursorExpired] or [ErrCursorUnknown].
	Changes(ctx context.Context, after int64, prefix string, limit int) (changes []Change, next int64, err error)

	// ChangeRange returns the cursor before the oldest change that is kept, and the
	// cursor after every change that was committed before the call.
	ChangeRange(ctx context.Context) (start, end int64, err error)

	// ExpireChanges erases changes from the start of the list for as long as they are
	// at least age old, on the store's clock.
	ExpireChanges(ctx context.Context, age time.Duration) error

	// SaveCursor records how far a named reader has come, unless it has come further
	// already. It does not keep changes from expiring.
	SaveCursor(ctx context.Context, reader string, cursor int64) error

	// SavedCursor returns the furthest cursor that was saved for reader, if any.
	SavedCursor(ctx context.Context, reader string) (cursor int64, found bool, err error)

	// ClaimReader reports whether owner has the sole claim on a reader, and gives it the
	// claim unless another live owner has it. An owner that is not alive (see [Store.Renew])
	// has no claim, and a reader without a saved cursor cannot be claimed. Every node calls
	// this each second, so it should write only when the claim changes hands.
	ClaimReader(ctx context.Context, reader, owner string) (claimed bool, err error)
}

// Change is one entry of an [Outbox].
type Change struct {
	// Cursor is the place just after this change.
	Cursor int64
	// Session is the ID of the session whose Write had the change.
	Session string
	// Data is opaque.
	Data []byte
}

const (
	// MaxChange is the size in bytes of the largest change.
	MaxChange = 4 << 10
	// MaxChangePage is the most changes that one call of [Outbox.Changes] returns.
	MaxChangePage = 1000
)

// ErrCursorExpired refuses a cursor when changes that follow it have expired.
var ErrCursorExpired = errors.New("changes after this cursor have expired; read again from the start")

// ErrCursorUnknown refuses a cursor that is negative or beyond the last change.
var ErrCursorUnknown = errors.New("this cursor is not from this database; read again from the start")

// Revocations is a [Store] that keeps a list of revoked tokens, which only grows.
type Revocations interface {
	// Revoke adds r to the end of the list, and returns once it is on disk.
	Revoke(ctx context.Context, r Revocation) error

	// Revoked returns the list in order, without its first skip entries. A caller
	// that passes the number of entries that it has gets exactly the new ones.
	Revoked(ctx context.Context, skip int) ([]Revocation, error)
}

// Revocation ends the tokens with a name and a prefix that were made up to a time.
// The store does not interpret it. At is kept to the microsecond.
type Revocation struct {
	Name   string
	Prefix string
	At     time.Time
}
