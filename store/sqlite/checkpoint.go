package sqlite

import "context"

// Commits wait while SQLite copies the write-ahead log into the file. Small commits keep writing
// the same few pages, so there is little to copy even when the log is long. A large value's pages
// are all new, and a full log of them would hold up every session for a tenth of a second.
const (
	largeValue = 64 << 10
	// The log is copied whenever large events and values have added this many bytes to it.
	copyLogEvery = 1 << 20
)

// copyLog copies as much of the log as no reader still needs. The caller has the turn to write.
func (w *writer) copyLog(ctx context.Context) {
	w.largeBytes = 0
	_, _ = w.conn.ExecContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)") // a later one may succeed
}
