package a2a

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
)

// There is no index of tasks, so a list reads logs: of this many sessions, the
// latest changed first, and this many events in all.
const (
	listedSessions = 100
	listedEvents   = 100_000
)

// listed is a task's place in a list. The last one of a page is the next's token.
type listed struct {
	ID      a2a.TaskID
	Changed time.Time
	state   a2a.TaskState
}

func latestFirst(a, b listed) int {
	return cmp.Or(b.Changed.Compare(a.Changed), cmp.Compare(b.ID, a.ID))
}

func (h handler) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	page, err := h.list(ctx, req)
	if err != nil {
		return nil, h.refusal(err)
	}
	return page, nil
}

func (h handler) list(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	if err := cmp.Or(h.Caller.Need("listing tasks", event.ScopeRead), checkHistoryLength(req.HistoryLength)); err != nil {
		return nil, err
	}
	if req.PageSize < 0 || req.PageSize > 100 {
		return nil, event.ErrInvalid.Errorf("pageSize is %d; use 1 to 100", req.PageSize)
	}
	var last listed
	if token, err := base64.RawURLEncoding.DecodeString(req.PageToken); req.PageToken != "" && (err != nil || json.Unmarshal(token, &last) != nil) {
		return nil, event.ErrInvalid.Errorf("pageToken is not one that a list returned; leave it out to start again")
	}
	all, err := h.tasksIn(ctx, req.ContextID)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(l listed) bool {
		otherState := l.state != req.Status && req.Status != "" && req.Status != a2a.TaskStateUnspecified
		return otherState || req.StatusTimestampAfter != nil && l.Changed.Before(*req.StatusTimestampAfter)
	})
	slices.SortFunc(all, latestFirst)

	page := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, TotalSize: len(all), PageSize: cmp.Or(req.PageSize, 50)}
	rest := slices.DeleteFunc(all, func(l listed) bool { return req.PageToken != "" && latestFirst(l, last) <= 0 })
	if len(rest) > page.PageSize {
		rest = rest[:page.PageSize]
		page.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(jsonText(rest[len(rest)-1])))
	}
	for _, l := range rest {
		t, err := h.load(ctx, l.ID)
		if errors.Is(err, event.ErrNotFound) {
			continue // its session has just been deleted
		} else if err != nil {
			return nil, err
		}
		shown := h.show(t, req.HistoryLength)
		if !req.IncludeArtifacts {
			shown.Artifacts = nil
		}
		page.Tasks = append(page.Tasks, shown)
	}
	return page, nil
}

// tasksIn returns the tasks of the named session, or with no name, of those that changed last.
func (h handler) tasksIn(ctx context.Context, name string) ([]listed, error) {
	sessions, err := h.sessions(ctx, name)
	if err != nil {
		return nil, err
	}
	var all []listed
	budget := int64(listedEvents)
	for _, session := range sessions {
		events := min(session.Seq, budget)
		if events == 0 {
			break
		}
		budget -= events
		tasks, err := h.scan(ctx, session.ID, session.Seq-events, session.Seq)
		if err != nil && !errors.Is(err, event.ErrNotFound) {
			return nil, err
		}
		for _, t := range tasks {
			all = append(all, listed{ID: t.TaskInfo().TaskID, Changed: t.changed, state: t.state()})
		}
	}
	return all, nil
}

func (h handler) sessions(ctx context.Context, name string) ([]event.Overview, error) {
	if name == "" {
		page, err := h.Runtime.Sessions(ctx, event.SessionQuery{Order: event.ByRecency, Prefix: h.Caller.Prefix, Limit: listedSessions})
		return page.Sessions, err
	}
	if !h.Caller.Reaches(name) {
		return nil, nil
	}
	session, err := h.Runtime.Session(name).Info(ctx)
	if errors.Is(err, event.ErrNotFound) {
		return nil, nil
	}
	return []event.Overview{session.Overview}, err
}

// scan returns the tasks that begin in a stretch of a log, without their words:
// each follow-up, and the first message of each turn that has none.
func (h handler) scan(ctx context.Context, session string, after, through int64) ([]*task, error) {
	var followups, others, open []*task
	err := h.follow(ctx, session, after, through, func(u event.Update) bool {
		if m := u.Message; m != nil && m.Change == event.ChangeAccepted && canBeTask(m.Receipt) {
			t := &task{Receipt: m.Receipt}
			if open = append(open, t); m.Mode == event.Followup {
				followups = append(followups, t)
			} else {
				others = append(others, t)
			}
		}
		open = slices.DeleteFunc(open, func(t *task) bool {
			t.apply(u)
			t.history, t.reply = nil, reply{}
			return t.ended != ""
		})
		return true
	})
	if err != nil {
		return nil, err
	}
	tasks, named := followups, map[int]bool{0: true}
	for _, t := range followups {
		named[t.Turn] = true
	}
	for _, t := range others {
		if !named[t.Turn] {
			tasks, named[t.Turn] = append(tasks, t), true
		}
	}
	return tasks, nil
}
