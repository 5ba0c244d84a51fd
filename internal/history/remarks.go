package history

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway/event"
)

// RemarkID names a subagent's message in the log of a session above it.
func RemarkID(session, message string) string { return session + "/" + message }

// speaker names whose words a message has. Its wording is part of the stored format.
func speaker(sender, editor string) string {
	if editor == "" {
		return strconv.Quote(sender)
	}
	return fmt.Sprintf("%q, as reworded by %q", sender, editor)
}

// remarksText ends a delegation's result with what people said to the subagent. Its
// wording is part of the stored format.
func remarksText(remarks []event.Remark) string {
	if len(remarks) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n\n[People said this to the subagent while it worked. It holds for you too, where it bears on your work:")
	for _, r := range remarks {
		who := "The user"
		if r.Sender != "" {
			who = speaker(r.Sender, r.Editor)
		}
		switch {
		case r.Message != "":
			fmt.Fprintf(&text, "\n- %s wrote to %s: %q", who, r.Session, r.Text)
		case r.Approve == nil:
			fmt.Fprintf(&text, "\n- %s was asked %q by %s, and answered: %q", who, r.Question, r.Session, r.Text)
		case *r.Approve:
			fmt.Fprintf(&text, "\n- %s approved a call of %s, and said: %q", who, r.Tool, r.Text)
		default:
			fmt.Fprintf(&text, "\n- %s denied a call of %s, and said: %q", who, r.Tool, r.Text)
		}
	}
	return text.String() + "]"
}

// redactRemark rewrites the entries that quote a subagent's message.
func redactRemark(entries []event.Entry, b *event.HistoryRedacted) {
	for n := range entries {
		e := &entries[n]
		if i := slices.IndexFunc(e.Remarks, func(r event.Remark) bool { return RemarkID(r.Session, r.Message) == b.ID }); i >= 0 {
			rest := strings.TrimSuffix(e.Text, remarksText(e.Remarks))
			e.Remarks = slices.Clone(e.Remarks)
			e.Remarks[i].Text = b.Text
			e.Text = rest + remarksText(e.Remarks)
		}
	}
}

// RetractionID names the message that takes back the copy with this id.
func RetractionID(copyID string) string { return copyID + "~end" }

// OpenQuotesNotice goes ahead of the kept messages of a turn that a compaction has cut in two. The
// next compaction finds them by it. Its wording is part of the stored format.
const OpenQuotesNotice = "[The remaining messages are from the turn in which the summary ends.]"

// quoted returns the entry for a message or remarks that a compaction keeps, and any
// notice that goes ahead of it. Their wording is part of the stored format.
func quoted(q event.Quote) (notice string, entry event.Entry) {
	entry = event.Entry{Role: event.UserRole, Message: q.Message, Sender: q.Sender, Editor: q.Editor, Origin: q.Origin, Remarks: q.Remarks, Content: event.Content{Text: q.Text}}
	switch {
	case len(q.Remarks) > 0:
		entry.Role, entry.Text = event.NoticeRole, "[From the result of an earlier delegation:]"+remarksText(q.Remarks)
	case q.Author != "":
		entry.Role = event.NoticeRole
	case q.Original != nil:
		notice = fmt.Sprintf("[The user told your lead the next message, %q. It holds for you only if it bears on your task.]", q.Original.ID)
	}
	return notice, entry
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
