package machine

import (
	"strings"

	"github.com/steerway/steerway/event"
)

// applyPreview keeps a title from showing words that were changed or taken back.
// The next message then gives it.
func (s *State) applyPreview(e event.Event) {
	follow := func(id, text string, mayBegin bool) {
		if id == s.PreviewOf || s.Preview == "" && mayBegin {
			s.Preview, s.PreviewOf = preview(text), id
		}
	}
	switch b := e.Body.(type) {
	case *event.InboxAccepted:
		follow(b.ID, b.Text, b.Mode == event.Followup || b.Mode == event.Steer)
	case *event.InboxDelivered:
		follow(b.ID, b.Text, b.Mode == event.Followup || b.Mode == event.Steer)
	case *event.HistoryImported:
		if b.Entry.Role == event.UserRole {
			follow(b.Entry.Message, b.Entry.Text, true)
		}
	case *event.HistoryRewound:
		follow(b.Before, "", false)
	case *event.InboxReworded:
		follow(b.ID, b.Text, false)
	case *event.InboxCancelled:
		follow(b.ID, "", false)
	case *event.InboxRejected:
		follow(b.ID, "", false)
	case *event.HistoryRedacted:
		follow(b.ID, "", false)
	}
}

// preview is the start of a text, on one line.
func preview(text string) string {
	const length = 80
	line := []rune(strings.Join(strings.Fields(prefix(strings.TrimSpace(text), 8*length)), " "))
	if len(line) > length {
		return string(line[:length-1]) + "…"
	}
	return string(line)
}
