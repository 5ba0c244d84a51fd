package server_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

// downAfterCommit fails its commits, and its reads of heads, once it has made a commit while armed.
type downAfterCommit struct {
	failingCommits
	armed atomic.Bool
}

func (d *downAfterCommit) Commit(ctx context.Context, txs [][]store.Write) (refused []error, err error) {
	if d.armed.Swap(false) {
		defer d.down.Store(true)
	}
	return d.failingCommits.Commit(ctx, txs)
}

func (d *downAfterCommit) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	if d.down.Load() {
		return nil, errors.New("db.internal is down")
	}
	return d.Store.Heads(ctx, q)
}

func TestAnOutageAfterAChatRequestIsStoredAsksForNoRepeat(t *testing.T) {
	for _, row := range []struct {
		name, line, body, want string
		hasSteer               bool
	}{
		{name: "message", line: "POST /api/chat", body: chatBody("Pay the invoice.", false), want: "no need to send it again"},
		{name: "steer", line: "POST " + chatS + "/steer", body: `{"text":"Pay the invoice."}`, want: `"ok":true`},
		{name: "removal", line: "DELETE " + chatS + "/steer/a", want: `"removed":true`, hasSteer: true},
		{name: "compaction", line: "POST " + chatS + "/compact", want: "will be compacted"},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				outage := &downAfterCommit{}
				handler := handlerOf(t, steerway.Agent{Model: ok}, func(db *sqlite.Store) store.Store { outage.Store = db; return outage })
				equal(t, ask(handler, "POST /api/chat", chatBody("Hello.", false)).Code, 200)
				if row.hasSteer {
					equal(t, ask(handler, "POST "+s+"/pause", "").Code, 200)
					equal(t, ask(handler, "POST "+chatS+"/steer", `{"id":"a","text":"Left."}`).Code, 200)
				}
				synctest.Wait()
				outage.armed.Store(true)
				defer outage.down.Store(false)
				reply := ask(handler, row.line, row.body)
				mentions(t, reply.Body.String(), row.want)
				equal(t, reply.Code, 200)
			})
		})
	}
}
