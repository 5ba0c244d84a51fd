package speed_test

import (
	"database/sql"
	"errors"
	"path/filepath"
	"strconv"
	"testing"
)

// A floor is a bare durable log: group commits of one compare-and-set and one
// indexed row each, with the store's own settings.
type floor struct {
	requests                         chan request
	seqs                             []int64
	begin, advance, insert, finalize *sql.Stmt
}

type request struct {
	session int
	done    chan error
}

func newFloor(b *testing.B, sessions int) *floor {
	path := filepath.Join(b.TempDir(), "floor.db")
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"+
		"&_pragma=cache_size(-16384)&_pragma=wal_autocheckpoint(4000)")
	check(b, err)
	db.SetMaxOpenConns(1)
	_, err = db.Exec(`CREATE TABLE sessions (log INTEGER PRIMARY KEY, id TEXT UNIQUE, seq INTEGER);
		CREATE TABLE events (log INTEGER, seq INTEGER, body BLOB, UNIQUE (log, seq))`)
	check(b, err)
	for session := range sessions {
		_, err := db.Exec(`INSERT INTO sessions VALUES (?, ?, 0)`, session, strconv.Itoa(session))
		check(b, err)
	}
	prepare := func(query string) *sql.Stmt {
		stmt, err := db.Prepare(query)
		check(b, err)
		return stmt
	}
	f := &floor{
		requests: make(chan request, sessions), seqs: make([]int64, sessions),
		begin: prepare(`BEGIN IMMEDIATE`), finalize: prepare(`COMMIT`),
		advance: prepare(`UPDATE sessions SET seq = seq + 1 WHERE log = ? AND seq = ?`),
		insert:  prepare(`INSERT INTO events VALUES (?, ?, ?)`),
	}
	go f.run()
	b.Cleanup(func() {
		close(f.requests)
		check(b, db.Close())
	})
	return f
}

func (f *floor) append(session int) error {
	r := request{session: session, done: make(chan error, 1)}
	f.requests <- r
	return <-r.done
}

func (f *floor) run() {
	for first := range f.requests {
		group := []request{first}
		for len(f.requests) > 0 {
			group = append(group, <-f.requests)
		}
		err := f.commit(group)
		for _, r := range group {
			r.done <- err
		}
	}
}

func (f *floor) commit(group []request) error {
	_, err := f.begin.Exec()
	for _, r := range group {
		_, advanceErr := f.advance.Exec(r.session, f.seqs[r.session])
		f.seqs[r.session]++
		_, insertErr := f.insert.Exec(r.session, f.seqs[r.session], []byte(text))
		err = errors.Join(err, advanceErr, insertErr)
	}
	_, commitErr := f.finalize.Exec()
	return errors.Join(err, commitErr)
}
