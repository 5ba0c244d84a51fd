package main

import (
	"fmt"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

// checkMove refuses to take a session to the present folder while it has unfinished work in
// another. A tool reads the workspace when it runs, so that work would go on among the wrong files.
func checkMove(owner host.Owner, session event.Session, here string) error {
	if !session.TurnOpen && len(session.Inbox)+len(session.Deferred) == 0 {
		return nil
	}
	there := owner.WorkspaceOf(session)
	if host.SameFolder(there, here) {
		return nil
	}
	return fmt.Errorf("session %s has unfinished work in %s, so nothing was sent; add --workspace %s to go on there, or --workspace . to move that work to this folder",
		session.ID, there, shellWord(there))
}
