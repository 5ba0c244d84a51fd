package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// servedFile has the workspace of the latest `steerway serve`. Sessions that name none have
// worked there, and their logs do not say so.
var servedFile = filepath.Join(processFolder, "workspace")

// ServedElsewhere returns the workspace of the latest `steerway serve`, unless it is this server's too or a flag chose another.
func (h *Host) ServedElsewhere() string {
	there, err := os.ReadFile(h.opts.Folder.file(servedFile))
	if err != nil || h.opts.Workspace != "" || SameFolder(string(there), h.Owner.Workspace) {
		return ""
	}
	return string(there)
}

// recordServed is for `steerway serve`, which runs every session in the folder.
func (h *Host) recordServed() error {
	if there := h.ServedElsewhere(); there != "" {
		h.opts.Logger.Warn("sessions that name no workspace now work in another folder, also in their open turns; --workspace chooses it", "before", there, "now", h.Owner.Workspace)
	}
	return os.WriteFile(h.opts.Folder.file(servedFile), []byte(h.Owner.Workspace), 0o600)
}

// checkPlace refuses a session whose open turn this server would take to another folder.
func (h *Host) checkPlace(ctx context.Context, head store.Head, model string) error {
	there := h.ServedElsewhere()
	if turn, err := engine.OpenTurnOf(head); err != nil || turn == 0 || model == "" || there == "" || head.Tenant != "" {
		return err
	}
	for after := int64(0); after < head.Seq; after += scanEvents {
		events, err := readEvents(ctx, h.db, head, after, min(after+scanEvents, head.Seq))
		if err != nil {
			return err
		}
		for _, e := range events {
			switch b := e.Body.(type) {
			case *event.SessionCreated:
				if filepath.IsAbs(b.Workspace) {
					return nil
				}
			case *event.SessionUpdated:
				if filepath.IsAbs(b.Workspace) {
					return nil
				}
			}
		}
	}
	return fmt.Errorf("session %s has unfinished work in %s, where `steerway serve` ran it; go on from that folder, or add --workspace . to move the work to this one", head.ID, there)
}

// WorkspaceOf returns the folder where a session's tools work under this server.
func (o Owner) WorkspaceOf(session event.Session) string {
	if filepath.IsAbs(session.Workspace) {
		return session.Workspace
	}
	return filepath.Join(o.Workspace, session.Workspace)
}

// SameFolder reports whether two paths are the same, or lead to one folder.
func SameFolder(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
