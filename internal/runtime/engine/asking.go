package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

// asked sums up a session's open questions in its head, so that a list of questions loads
// only the sessions that can be on its page.
type asked struct {
	// First and Last are when the oldest and the newest were opened, in Unix microseconds.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Kinds has the kindBit of each.
	Kinds int `json:"kinds"`
}

func kindBit(kind event.QuestionKind) int {
	switch kind {
	case event.ApprovalQuestion:
		return 1
	case event.TextQuestion:
		return 2
	default:
		return 4
	}
}

func askedIn(s *machine.State) (a asked) {
	for _, q := range s.Questions {
		at := q.Opened.UnixMicro()
		a = asked{First: min(cmp.Or(a.First, at), at), Last: max(a.Last, at), Kinds: a.Kinds | kindBit(q.Kind)}
	}
	return a
}

// Asker is a root session that may have open questions, none of them older than Since.
type Asker struct {
	ID    string
	Since time.Time
}

// Askers returns the root sessions that may have an open question of one of kinds, opened at
// or after from, in a session whose id has the prefix. The earliest Since comes first. It
// reads only heads, and only of sessions that are neither idle nor running.
func (e *Engine) Askers(ctx context.Context, prefix string, kinds []event.QuestionKind, from time.Time) ([]Asker, error) {
	var wanted int
	for _, kind := range kinds {
		wanted |= kindBit(kind)
	}
	root, _, isOfSubagent := strings.Cut(prefix, "~")
	var askers []Asker
	seen := map[string]bool{}
	// Paused comes twice, so that a pause or a resume meanwhile hides no session.
	for _, status := range []event.Status{event.Paused, event.Waiting, event.Paused, event.Stopping} {
		for q := (store.Query{Status: string(status), Prefix: root, Limit: 1000}); ; {
			heads, err := e.Store.Heads(ctx, q)
			if err != nil {
				return nil, StoreError(ctx, err)
			}
			for _, head := range heads {
				a := askedOf(head)
				if a.Kinds&wanted != 0 && a.Last >= from.UnixMicro() && !seen[head.ID] && (!isOfSubagent || head.ID == root) {
					askers, seen[head.ID] = append(askers, Asker{ID: head.ID, Since: time.UnixMicro(a.First)}), true
				}
			}
			if len(heads) < q.Limit {
				break
			}
			q.After = heads[len(heads)-1].ID
		}
	}
	slices.SortFunc(askers, func(a, b Asker) int { return a.Since.Compare(b.Since) })
	return askers, nil
}

func askedOf(head store.Head) asked {
	var rest struct {
		Model *string `json:"model"`
		Asked asked   `json:"asked"`
	}
	if json.Unmarshal(head.Overview, &rest) != nil || rest.Model == nil {
		// A head of format 1 names no model and sums up no questions, so its session may have any.
		return asked{Last: math.MaxInt64, Kinds: -1}
	}
	return rest.Asked
}
