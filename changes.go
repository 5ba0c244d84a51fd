package steerway

import (
	"context"
	"iter"

	"github.com/steerway/steerway/event"
)

// Changes follows the changes of all sessions, whichever runtime on the store made them.
// Each is stored in the commit that causes it. A reader that resumes from the last Cursor
// that it handled, on any runtime, misses none and gets each session's in order.
//
// The first value is always an [event.FleetCheckpoint], which has only a Cursor, and more of
// them follow while changes that q leaves out go by. A slow reader delays nobody else.
//
// The sequence ends with an error: that of ctx; event.ErrUnavailable if the store fails or
// the runtime closes, after which the reader should resume; or event.ErrCursorExpired if
// changes that it has not read are older than [Config.KeepChanges]. A store that is not a
// store.Outbox refuses with event.ErrInvalid.
func (rt *Runtime) Changes(ctx context.Context, q event.ChangeQuery) iter.Seq2[event.FleetChange, error] {
	return rt.changes.Follow(ctx, q)
}
