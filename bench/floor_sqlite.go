package main

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"net/url"

	modernc "modernc.org/sqlite"
)

// As in store/sqlite.
const markEvery = 32

var floorPragmas = []string{
	"synchronous(FULL)", "fullfsync(1)", "busy_timeout(5000)", "temp_store(MEMORY)",
	"cache_size(-16384)", "wal_autocheckpoint(4000)", "journal_size_limit(33554432)",
}

// sqliteFloor calls the driver without database/sql.
type sqliteFloor struct {
	conn                                       driver.Conn
	statements                                 []driver.Stmt
	begin, end, insertHead, advance, add, mark driver.StmtExecContext

	lastAppend int64
	args       []driver.NamedValue
	packed     []byte
}

func openSQLiteFloor(path string) (floorWriter, error) {
	conn, err := new(modernc.Driver).Open(path + "?" + url.Values{"_pragma": floorPragmas}.Encode())
	if err != nil {
		return nil, err
	}
	w := &sqliteFloor{conn: conn}
	for stmt, query := range map[*driver.StmtExecContext]string{
		&w.begin: "BEGIN IMMEDIATE",
		&w.end:   "COMMIT",
		&w.insertHead: `INSERT INTO sessions (log, id, parent, agent, status, owner, seq, updated, tail, prior)
			VALUES (?, ?, '', '', 'idle', '', 0, 0, 0, 0)`,
		&w.advance: "UPDATE OR FAIL sessions SET seq = seq + 1, tail = ? WHERE log = ? AND seq = ?",
		&w.add:     "INSERT OR FAIL INTO appends (id, previous, after, events) VALUES (?, ?, ?, ?)",
		&w.mark:    "INSERT OR FAIL INTO marks (log, seq, append) VALUES (?, ?, ?)",
	} {
		prepared, err := conn.Prepare(query)
		if err != nil {
			return nil, errors.Join(err, w.close())
		}
		w.statements, *stmt = append(w.statements, prepared), prepared.(driver.StmtExecContext)
	}
	return w, nil
}

func (w *sqliteFloor) exec(stmt driver.StmtExecContext, values ...driver.Value) (driver.Result, error) {
	w.args = w.args[:0]
	for i, value := range values {
		w.args = append(w.args, driver.NamedValue{Ordinal: i + 1, Value: value})
	}
	return stmt.ExecContext(context.Background(), w.args)
}

func (w *sqliteFloor) create(_ context.Context, id string, log int64) error {
	_, err := w.exec(w.insertHead, log, id)
	return err
}

// commit rolls nothing back, since any error ends the benchmark.
func (w *sqliteFloor) commit(appends []floorAppend) error {
	if _, err := w.exec(w.begin); err != nil {
		return err
	}
	for _, a := range appends {
		if err := w.append(a.session, a.event); err != nil {
			return err
		}
	}
	_, err := w.exec(w.end)
	return err
}

func (w *sqliteFloor) append(s *floorSession, event []byte) error {
	w.lastAppend++
	result, err := w.exec(w.advance, w.lastAppend, s.log, s.seq)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); n != 1 {
		return errors.Join(errFloorConflict, err)
	}
	w.packed = append(binary.AppendUvarint(w.packed[:0], uint64(len(event))), event...)
	if _, err := w.exec(w.add, w.lastAppend, s.tail, s.seq, w.packed); err != nil {
		return err
	}
	if s.tail = w.lastAppend; (s.seq+1)%markEvery == 0 {
		_, err = w.exec(w.mark, s.log, s.seq+1, s.tail)
	}
	return err
}

func (w *sqliteFloor) close() (err error) {
	for _, stmt := range w.statements {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, w.conn.Close())
}
