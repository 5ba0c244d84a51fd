package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// RemarkID names a subagent's message in the log of a session above it.
func RemarkID(session, message string) string { return session + "/" + message }

// remarksText ends a delegation's result with what people said to the subagent. Its
// wording is part of the stored format.
func remarksText(remarks []event.Remark) string {
	if len(remarks) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n\n[People said this to the subagent while it worked, and you have not seen it before. It holds for you too, where it bears on your work:")
	for _, r := range remarks {
		who := "The user"
		if r.Sender != "" {
			who = fmt.Sprintf("%q", r.Sender)
		}
		switch {
		case r.Message != "":
			fmt.Fprintf(&text, "\n- %s wrote to %s: %q", who, r.Session, r.Text)
		case r.Approve == nil:
			fmt.Fprintf(&text, "\n- %s answered a question of %s: %q", who, r.Session, r.Text)
		case *r.Approve:
			fmt.Fprintf(&text, "\n- %s approved a call of %s, and said: %q", who, r.Tool, r.Text)
		default:
			fmt.Fprintf(&text, "\n- %s denied a call of %s, and said: %q", who, r.Tool, r.Text)
		}
	}
	return text.String() + "]"
}

// redactRemark rewrites the results that quote a subagent's message.
func (h *History) redactRemark(b *event.HistoryRedacted) {
	for seq, remarks := range h.remarks {
		i := slices.IndexFunc(remarks, func(r event.Remark) bool { return RemarkID(r.Session, r.Message) == b.ID })
		if i < 0 {
			continue
		}
		redacted := slices.Clone(remarks)
		redacted[i].Text, h.remarks[seq] = b.Text, redacted
		for _, entries := range [][]event.Entry{h.Entries, h.results, h.late} {
			if at := slices.IndexFunc(entries, func(e event.Entry) bool { return e.Seq == seq && e.Call != "" }); at >= 0 {
				entries[at].Text = strings.TrimSuffix(entries[at].Text, remarksText(remarks)) + remarksText(redacted)
			}
		}
	}
}

// asNotice keeps a message that no person wrote from passing for a user's words. Its
// wording is part of the stored format.
func asNotice(message event.Entry) event.Entry {
	message.Role = event.NoticeRole
	if message.Author == event.AuthorLead {
		who := "Your lead, the agent that gave you this task, says"
		if message.Original != nil {
			who = fmt.Sprintf("An agent further up told your lead, in the message %q,", message.Original.ID)
		}
		message.Text = fmt.Sprintf("[%s the following. These are not the user's words; follow them where they bear on your task.]\n%s", who, message.Text)
	}
	return message
}
