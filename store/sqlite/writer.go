package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/packed"
	"github.com/steerway/steerway/store/internal/search"
)

// writer is the one connection that writes, with its statements.
type writer struct {
	conn       *sql.Conn
	statements []**sql.Stmt

	begin, commit, rollback             *sql.Stmt
	position, create, replace, advance  *sql.Stmt
	put, newestAppend, insertChange     *sql.Stmt
	eraseEvents, eraseKeyed, eraseHeads *sql.Stmt
	insertAppend, mark, eraseMarks      *sql.Stmt

	// shared says that other processes write too, so each transaction reads lastAppend anew.
	shared bool
	// owesPurge says that the latest transaction erased something that a purge must follow.
	owesPurge bool
	// lastAppend is at least the id of every row of appends.
	lastAppend int64
	packed     []byte
	// largeBytes is how much large events and values have added to the log since it was copied.
	largeBytes int
}

func (w *writer) prepare(ctx context.Context, db *sql.DB) (err error) {
	if w.conn, err = db.Conn(ctx); err != nil {
		return err
	}
	const (
		// tenth is the time of the update, rounded down to a tenth of a second.
		tenth = "?2 - ?2 % 100000"
		// The two statements that store a whole head number their parameters alike, as setHead lists them.
		rested = "iif(?12 = '', " + tenth + ", NULL)"
		// Descendants begin with the ID and "~", the character before 127.
		tree = " FROM sessions WHERE id = ?1 OR (id >= ?1 || '~' AND id < ?1 || char(127))"
	)
	// OR FAIL spares SQLite the journal that would undo a single statement:
	// after an error, the whole transaction is rolled back.
	queries := map[**sql.Stmt]string{
		&w.begin:    "BEGIN IMMEDIATE",
		&w.commit:   "COMMIT",
		&w.rollback: "ROLLBACK",
		&w.position: "SELECT log, seq FROM sessions WHERE id = ?",
		&w.create: `INSERT OR IGNORE INTO sessions
			(seq, updated, overview, tail, title, log, id, tenant, agent, status, owner, due, wake_at, attention, parent, prior, rested)
			VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, 0, ` + rested + ")",
		// SQLite rewrites the index of every column that is set, changed or not. So this sets none
		// that has one, and passes over a head whose rested must change.
		&w.advance: "UPDATE OR FAIL sessions SET seq = ?1, updated = ?2, tail = ?3, prior = tail" +
			" WHERE log = ?4 AND seq = ?5 AND (rested IS NULL OR rested = " + tenth + ")",
		// An ID implies its parent, which therefore never changes.
		&w.replace: "UPDATE OR FAIL sessions SET seq = ?1, updated = ?2, overview = ?3, tail = ?4, prior = tail, title = ?5" +
			", tenant = ?9, agent = ?10, status = ?11, owner = ?12, due = ?13, wake_at = ?14, attention = ?15, rested = " + rested +
			" WHERE log = ?6 AND id = ?7 AND seq = ?8",
		&w.insertChange: insertChange,
		&w.put:          "INSERT OR FAIL INTO keyed VALUES (?, ?, ?) ON CONFLICT (log, key) DO UPDATE SET value = excluded.value",
		&w.eraseEvents: `WITH RECURSIVE chain (id) AS (SELECT tail` + tree + ` UNION ALL SELECT previous FROM chain JOIN appends USING (id))
			DELETE FROM appends WHERE id IN chain`,
		&w.eraseMarks:   "DELETE FROM marks WHERE log IN (SELECT log" + tree + ")",
		&w.insertAppend: "INSERT OR FAIL INTO appends VALUES (?, coalesce(?, (SELECT prior FROM sessions WHERE log = ?)), ?, ?)",
		&w.mark:         "INSERT OR FAIL INTO marks VALUES (?, ?, ?)",
		&w.eraseKeyed:   "DELETE FROM keyed WHERE log IN (SELECT log" + tree + ")",
		&w.newestAppend: "SELECT coalesce(max(id), 0) FROM appends",
		&w.eraseHeads:   "DELETE" + tree,
	}
	w.statements = slices.Collect(maps.Keys(queries))
	if err := prepareAll(ctx, w.conn.PrepareContext, queries); err != nil {
		return err
	}
	return w.newestAppend.QueryRowContext(ctx).Scan(&w.lastAppend)
}

// close closes the statements too. database/sql does not track those of a
// single connection, and SQLite keeps the file open while one is left.
func (w *writer) close() error {
	if w.conn == nil {
		return nil
	}
	var errs []error
	for _, stmt := range w.statements {
		if *stmt != nil {
			errs = append(errs, (*stmt).Close())
		}
	}
	return errors.Join(append(errs, w.conn.Close())...)
}

// holds reports whether the session is where write expects it.
func (w *writer) holds(ctx context.Context, write *store.Write) (bool, error) {
	var log, seq int64
	err := w.position.QueryRowContext(ctx, write.Head.ID).Scan(&log, &seq)
	if errors.Is(err, sql.ErrNoRows) {
		return write.Expect == 0, nil
	}
	return log == write.Head.Log && seq == write.Expect, err
}

// setHead stores the head of a write that has events, if its Expect holds.
func (w *writer) setHead(ctx context.Context, write *store.Write) (bool, error) {
	h := &write.Head
	seq, updated := write.Expect+int64(len(write.Events)), h.Updated.UnixMicro()
	tail := w.lastAppend + int64(len(packed.Split(write.Events)))
	if write.SameHead {
		if advanced, err := changesRow(ctx, w.advance, seq, updated, tail, h.Log, write.Expect); advanced || err != nil {
			return advanced, err
		}
	}
	args := []any{
		seq, updated, h.Overview, tail, search.Text(h.Title), h.Log, h.ID, write.Expect, search.Text(h.Tenant),
		h.Agent, h.Status, h.Owner, microsOrNull(h.Due), microsOrNull(h.WakeAt), h.Attention,
	}
	if write.Expect == 0 {
		return changesRow(ctx, w.create, append(args, h.Parent)...)
	}
	return changesRow(ctx, w.replace, args...)
}

func microsOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

// add stores the events, values and changes of a write.
func (w *writer) add(ctx context.Context, write *store.Write) error {
	var log any = write.Head.Log
	if err := w.appendEvents(ctx, write); err != nil {
		return err
	}
	for key, value := range write.Put {
		if _, err := w.put.ExecContext(ctx, log, key, value); err != nil {
			return err
		}
	}
	for _, change := range write.Changes {
		if _, err := w.insertChange.ExecContext(ctx, time.Now().UnixMicro(), write.Head.ID, change); err != nil {
			return err
		}
	}
	return nil
}

// erase deletes a session and its descendants.
func (w *writer) erase(ctx context.Context, id string) error {
	for _, stmt := range []*sql.Stmt{w.eraseEvents, w.eraseMarks, w.eraseKeyed, w.eraseHeads} {
		if _, err := stmt.ExecContext(ctx, id); err != nil {
			return err
		}
	}
	return w.owePurge(ctx)
}

// owePurge records, in the open transaction, that a purge must follow it.
func (w *writer) owePurge(ctx context.Context) error {
	w.owesPurge = true
	mark, err := readMark(ctx, w.conn)
	if err != nil {
		return err
	}
	return mark.afterDelete().write(ctx, w.conn)
}

// changesRow runs stmt and reports whether it changed a row.
func changesRow(ctx context.Context, stmt *sql.Stmt, args ...any) (bool, error) {
	result, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}
