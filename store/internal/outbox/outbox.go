// Package outbox has the rules of cursors that every [store.Outbox] shares.
package outbox

import "github.com/steerway/steerway/store"

// Batch bounds the changes that one statement looks at, numbers or erases, so that
// none holds up other work for long.
const Batch = 10_000

// Page does what [store.Outbox.Changes] promises. bounds gives the cursors at the
// start and the end of the list. between gives the first wanted changes whose Cursor
// is above from and at most to.
func Page(
	after int64, limit int,
	bounds func() (start, end int64, err error),
	between func(from, to int64, limit int) ([]store.Change, error),
) (changes []store.Change, next int64, err error) {
	start, end, err := bounds()
	if err != nil {
		return nil, after, err
	}
	if after < 0 || after > end {
		return nil, after, store.ErrCursorUnknown
	}
	if limit <= 0 || limit > store.MaxChangePage {
		limit = store.MaxChangePage
	}
	next = min(end, after+Batch)
	if start <= after && after < next {
		if changes, err = between(after, next, limit); err != nil {
			return nil, after, err
		}
		// Some may have expired just before they were read.
		if start, _, err = bounds(); err != nil {
			return nil, after, err
		}
	}
	if after < start {
		return nil, after, store.ErrCursorExpired
	}
	if len(changes) == limit {
		next = changes[limit-1].Cursor
	}
	return changes, next, nil
}
