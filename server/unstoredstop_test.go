package server_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

// failingCommits fails each commit while it is down.
type failingCommits struct {
	*sqlite.Store
	down atomic.Bool
}

func (f *failingCommits) Commit(ctx context.Context, txs [][]store.Write) (refused []error, err error) {
	if f.down.Load() {
		return nil, errors.New("db.internal is down")
	}
	return f.Store.Commit(ctx, txs)
}

func TestAnUnstoredStopTellsATenantWhatItEndedButNotWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commits, hold := &failingCommits{}, steerwaytest.NewHold()
		handler := handlerOf(t, steerway.Agent{Model: hold.Before(ok)}, func(db *sqlite.Store) store.Store { commits.Store = db; return commits })
		token := tokenFrom(handler, `{"name":"ana","scopes":["send","stop"]}`)
		equal(t, ask(handler, "POST "+s+"/messages", `{"text":"Go."}`, token...).Code, 202)
		synctest.Wait()
		commits.down.Store(true)
		defer commits.down.Store(false)
		refusal := ask(handler, "POST "+s+"/interrupt", "", token...)
		equal(t, refusal.Code, 503)
		mentions(t, refusal.Body.String(), "has ended what it was running")
		equal(t, strings.Contains(refusal.Body.String(), "db.internal"), false)
		mentions(t, ask(handler, "POST "+s+"/interrupt", "").Body.String(), "db.internal")
	})
}
