package acp

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

const (
	listPage = 50
	// maxInspected bounds the search for one page, as the editor's later calls wait for it.
	maxInspected = 500
	// maxOverviews is the largest page that a server gives.
	maxOverviews = 1000
)

// listSessions returns a page of the sessions that have a folder, the latest first.
func (a *agent) listSessions(_ *call, p struct{ Cwd, Cursor string }) (any, error) {
	if p.Cwd != "" && !filepath.IsAbs(p.Cwd) {
		return nil, event.ErrInvalid.Errorf("cwd must be an absolute path, and %q is not", p.Cwd)
	}
	after, err := parseCursor(p.Cursor)
	if err != nil {
		return nil, err
	}
	var list sdk.ListSessionsResponse
	err = a.link.Use(a.life, "", func(ctx context.Context, _ *client.Session) (err error) {
		list, err = readPage(ctx, a.link.Conn().Client, p.Cwd, after)
		return err
	})
	return list, err
}

// cursorAt names a place in the list that holds even if that session changes or is deleted.
func cursorAt(last event.Overview) string {
	return last.Updated.UTC().Format(time.RFC3339Nano) + " " + last.ID
}

func parseCursor(cursor string) (event.Overview, error) {
	if cursor == "" {
		return event.Overview{}, nil
	}
	when, id, _ := strings.Cut(cursor, " ")
	updated, err := time.Parse(time.RFC3339Nano, when)
	if err != nil || id == "" {
		return event.Overview{}, event.ErrInvalid.Errorf("%.80q is not the nextCursor of a list; leave it out to start again", cursor)
	}
	return event.Overview{ID: id, Updated: updated}, nil
}

func latestFirst(a, b event.Overview) int {
	return cmp.Or(b.Updated.Compare(a.Updated), strings.Compare(a.ID, b.ID))
}

// readPage keeps the sessions in cwd, unless that is empty.
func readPage(ctx context.Context, api *client.Client, cwd string, after event.Overview) (list sdk.ListSessionsResponse, err error) {
	candidates, err := latestAfter(ctx, api, after, maxInspected+1)
	if err != nil {
		return list, err
	}
	list.Sessions = []sdk.SessionInfo{}
	for i, listed := range candidates {
		if i == maxInspected || len(list.Sessions) == listPage {
			list.NextCursor = new(cursorAt(candidates[i-1]))
			break
		}
		info, err := api.Session(listed.ID).Info(ctx)
		if err != nil && !errors.Is(err, event.ErrNotFound) { // it may have been deleted meanwhile
			return list, err
		}
		if !filepath.IsAbs(info.Workspace) || cwd != "" && !host.SameFolder(info.Workspace, cwd) {
			continue
		}
		entry := sdk.SessionInfo{SessionId: sdk.SessionId(info.ID), Cwd: info.Workspace, UpdatedAt: new(info.Updated.UTC().Format(time.RFC3339))}
		if info.Title != "" {
			entry.Title = &info.Title
		}
		list.Sessions = append(list.Sessions, entry)
	}
	return list, nil
}

// latestAfter returns up to limit sessions that follow after, unless that is zero. It reads
// them by id, since a server's list by recency has only one page.
func latestAfter(ctx context.Context, api *client.Client, after event.Overview, limit int) (latest []event.Overview, err error) {
	for query := (event.SessionQuery{Limit: maxOverviews}); ; {
		page, err := api.Sessions(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, session := range page.Sessions {
			if after.ID == "" || latestFirst(after, session) < 0 {
				latest = append(latest, session)
			}
		}
		slices.SortFunc(latest, latestFirst)
		latest = latest[:min(len(latest), limit)]
		if query.After = page.Next; query.After == "" {
			return latest, nil
		}
	}
}
