package view

import (
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestASkippedCallOfFormat1GivesItsOwnReason(t *testing.T) {
	// These are the reasons that release 0.1 stored.
	for why, want := range map[string]string{
		"The user sent a message before it could start. Read that, then decide again.":         "a steer was waiting",
		"The user sent an urgent message before it could start. Read that, then decide again.": "a steer was waiting",
		"A call before it was denied.": "was denied",
	} {
		for _, scope := range []event.Scope{event.ScopeRead, event.ScopeInspect} {
			fold := NewFold(Reader{Grant: event.Grant{Scopes: []event.Scope{scope}}, SessionID: "s"}, nil, nil, 0)
			var words string
			for i, body := range []event.Body{
				&event.TurnStarted{Turn: 1},
				&event.StepStarted{Turn: 1, Step: 1},
				&event.StepReplied{Turn: 1, Step: 1, Reply: event.Reply{Calls: []event.Call{{ID: "c", Tool: "charge"}}}},
				&event.CallFinished{Call: "c", Tool: "charge", Turn: 1, Step: 1, Status: event.CallSkipped, Note: "[skipped] The call was not run. " + why},
			} {
				updates, err := fold.Add(event.Event{Seq: int64(i + 1), Body: body})
				if err != nil {
					t.Fatal(err)
				}
				for _, u := range updates {
					if u.Call != nil {
						words = u.Call.Words
					}
				}
			}
			if !strings.Contains(words, want) {
				t.Errorf("with %s, a call skipped as %q is shown as %q", scope, why, words)
			}
		}
	}
}
