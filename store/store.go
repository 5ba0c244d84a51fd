// Package store declares what Steerway needs from a database: per session, an
// append-only log, keyed values beside it, and one row that says where the
// session stands. A store knows no rule of steering and never looks inside an
// event or a value.
//
// Begin with [Store], which is all that a store must be. [Bus], [Timers],
// [Catalog], [Outbox], [Revocations], [Roster], [Confirmer] and [Prober] are optional
// abilities, which callers find by type assertion. Package storetest has the suite that
// every store must pass.
package store

import (
	"context"
	"errors"
	"time"
)

// ErrConflict refuses a transaction in which some [Write.Expect] was wrong.
var ErrConflict = errors.New("the session was changed by another writer")

// ErrDamaged is wrapped by a read that found its data and cannot decode it. Unlike
// any other failure, it is not waited out, and the session can still be deleted.
var ErrDamaged = errors.New("a row of events is damaged; restore the database from a backup, or delete the session")

// Store is safe for concurrent use. It gains no methods: new abilities come as
// optional interfaces.
type Store interface {
	// Commit applies transactions in order and returns once they are on disk.
	// Each is atomic and is refused alone: refused has one entry per
	// transaction, nil or [ErrConflict]. A transaction names a session at most
	// once. After a non-nil err, any of them may or may not have been applied.
	// A malformed [Write] is such an error, and applies nothing.
	Commit(ctx context.Context, txs [][]Write) (refused []error, err error)

	// Heads returns the sessions that q selects.
	Heads(ctx context.Context, q Query) ([]Head, error)

	// Read returns the events of a log whose seq is above after, in order. It
	// stops at limit events, or after the one that brings their size to
	// maxBytes, so it returns at least one if there is any.
	Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error)

	// Get returns a keyed value of a log, or nil if there is none.
	Get(ctx context.Context, log int64, key string) ([]byte, error)

	// Renew keeps an owner alive for ttl from now, on the store's clock. A ttl
	// of 0 ends it. A store that belongs to one process forgets its owners when
	// it is closed, so that a restart waits for no lease.
	Renew(ctx context.Context, owner string, ttl time.Duration) error

	// Close releases the store. Closing it again does nothing.
	Close() error
}

// Bus is what a [Store] that several processes share may also be. It only makes
// them quicker: they poll for whatever it loses.
type Bus interface {
	// Publish sends a message to every listener, in this process too, or drops
	// it. It never blocks, and does not keep the slice. Messages from one process
	// that arrive do so in order.
	Publish(message []byte)

	// Listen passes on messages, one at a time, until ctx ends. It reconnects by
	// itself, and passes nil whenever it has begun to listen, as messages may have
	// been missed before that.
	Listen(ctx context.Context, receive func(message []byte))
}

// MaxBusMessage is the size of the largest message that a [Bus] must carry.
const MaxBusMessage = 4 << 10

// Head is where one session stands. Times are kept to the microsecond.
type Head struct {
	ID string
	// Log identifies the session's events and values. It is positive and is
	// never reused, so a stale writer cannot reach a recreated session.
	Log int64
	// Parent is empty for a root session. A child's ID is its parent's, a "~"
	// and a number; a root's has no "~". It never changes.
	Parent string
	Agent  string
	Status string
	// Owner holds the session's lease; it is empty if nobody does.
	Owner string
	// Seq is the number of events in the log.
	Seq int64
	// Due is when the session needs a worker, or zero if it needs none.
	Due     time.Time
	Updated time.Time
	// Overview is opaque; it lets a list of sessions be drawn without their logs.
	Overview []byte

	// WakeAt is when the session's next timer fires, or zero if it has none. Only a
	// store that is a [Timers] keeps it.
	WakeAt time.Time

	// Tenant names whom the session's work counts against, or is empty. Only a
	// store that is a [Catalog] keeps it, Title and Attention.
	Tenant string
	// Title is the text that [Search.Words] looks in. A NUL, or a run of bytes that
	// are not UTF-8, comes back as U+FFFD, from Tenant too.
	Title string
	// Attention says that a person should look at the session.
	Attention bool
}

// Write is one session's share of a transaction. With no Events, Put or Delete
// it only checks Expect.
type Write struct {
	// Head replaces the session's head if there are Events; its Seq is then
	// Expect plus their number. Otherwise only its ID and Log are read.
	Head Head
	// SameHead says that Head differs from the one stored at Expect only in Seq and
	// Updated, so a store may write just those.
	SameHead bool
	// Expect is the Seq that the session must have, under the same Log. Zero
	// expects that there is no session with this ID.
	Expect int64
	// Events are appended with the seqs Expect+1, Expect+2 and so on.
	Events [][]byte
	// Put sets keyed values, none of them empty, of a session that exists or
	// that this Write creates.
	Put map[string][]byte
	// Delete erases the session and all its descendants: heads, events and
	// values. It is never combined with Events or Put.
	Delete bool
	// Changes go to the [Outbox] under Head.ID, in order, if the transaction is
	// applied. They need Events or Delete, and each has 1 to [MaxChange] bytes. A
	// store that is no Outbox ignores them.
	Changes [][]byte
}

// Query selects sessions in one of four ways: by IDs, by Owner, by DueBy, or else
// as a page of root sessions.
type Query struct {
	// IDs, unless nil, selects those of these sessions that exist, in any order.
	IDs []string

	// Owner, unless empty, selects its sessions that have a Due, in any order.
	Owner string

	// DueBy selects sessions that are due at or before this time, earliest
	// first, and that either have an Owner who is not alive, or have no Owner
	// and belong to one of Agents. Prefix narrows this selection too.
	//
	// In a [Catalog], tenants take turns: the earliest session of each tenant
	// comes first, then the second of each, and so on. One tenant's backlog
	// therefore cannot push another's sessions past the Limit.
	DueBy  time.Time
	Agents []string

	// A page holds root sessions in the byte order of their IDs. Each of these
	// narrows it unless it is empty.
	Status string
	Prefix string
	After  string
	// Recent orders a page by Updated instead, latest first. [Catalog.Find] can
	// continue such a page.
	Recent bool

	// Limit bounds a selection by DueBy or a page. Zero means no bound.
	Limit int
}
