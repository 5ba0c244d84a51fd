package host

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/store"
)

// trees is a set of root sessions, each with its subagents.
type trees struct{ roots sync.Map }

func rootOf(session string) string {
	root, _, _ := strings.Cut(session, "~")
	return root
}

func (t *trees) add(session string) { t.roots.LoadOrStore(rootOf(session), true) }

func (t *trees) has(session string) bool {
	_, found := t.roots.Load(rootOf(session))
	return found
}

// attendedStore keeps a temporary server from finding the work of sessions that
// nobody has written to through it. They were begun with another model, and
// perhaps without --auto-approve.
type attendedStore struct {
	store.Store
	attended *trees
	agents   []steerway.Agent
}

func (s attendedStore) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	if q.DueBy.IsZero() {
		return s.Store.Heads(ctx, q)
	}
	limit := q.Limit
	q.Limit = 0 // those left alone must not crowd out the others
	heads, err := s.Store.Heads(ctx, q)
	heads = slices.DeleteFunc(heads, func(head store.Head) bool {
		// A worker brings its own model and approvals.
		external := slices.ContainsFunc(s.agents, func(a steerway.Agent) bool { return a.External && a.Name == head.Agent })
		return !external && !s.attended.has(head.ID)
	})
	if limit > 0 {
		heads = heads[:min(len(heads), limit)]
	}
	return heads, err
}

// noteWrite catches the writes that store no event, such as a repeated send.
func (h *Host) noteWrite(r *http.Request) {
	if rest, named := strings.CutPrefix(r.URL.Path, "/v1/sessions/"); named && h.attended != nil && h.hasOwnToken(r) {
		session, _, _ := strings.Cut(rest, "/")
		h.attended.add(session)
	}
}
