package render

import (
	"cmp"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// AlwaysMeans explains a standing approval. It goes with every offer of one.
const AlwaysMeans = `"always" also approves this same input from now on, and trusts whatever it comes to run.`

// Steers shows in full the steers that wait behind an approval, and is empty if
// there are none.
func Steers(q event.Question) string {
	var lines []string
	for _, steer := range q.Steers {
		head := "An unread steer"
		if from := view.From(event.Receipt{Origin: event.Origin{Author: steer.Author}}); from != "" {
			head += " " + from
		} else if steer.Sender != "" {
			head += " from " + Line(view.Writer(event.Receipt{Sender: steer.Sender, Editor: steer.Editor}), excerptWidth)
		}
		if steer.Seq == 0 {
			head += " was sent to " + steer.Session + ". Unless you approve in that session, the call is skipped:"
		} else {
			head += " waits. If you approve, the call runs before the model reads it:"
		}
		text := Text(cmp.Or(steer.Text, "(no text)"))
		lines = append(lines, "! "+Text(head), userMargin+strings.ReplaceAll(text, "\n", "\n"+userMargin))
	}
	return strings.Join(lines, "\n")
}

// Seen returns the [event.Answer.Seen] of a person who was shown [Steers] of q. It
// is the lowest that covers them, so it covers no later steer.
func Seen(q event.Question) (seq int64) {
	for _, steer := range q.Steers {
		seq = max(seq, steer.Seq)
	}
	return seq
}

// Verdict reads a typed answer to an approval: "y", "n" or "always", then perhaps a
// colon and a reason. Without the colon, "always ask me first" would approve. It
// returns nil for anything else.
func Verdict(q event.Question, typed string) *event.Answer {
	word, reason, _ := strings.Cut(typed, ":")
	yes, clear := YesOrNo(word)
	always := q.OffersAlways && strings.EqualFold(strings.TrimSpace(word), "always")
	if !clear && !always {
		return nil
	}
	return &event.Answer{Approve: new(yes || always), Always: always, Reason: strings.TrimSpace(reason)}
}

// VerdictHelp says what [Verdict] takes.
func VerdictHelp(q event.Question) string {
	const reason = ` To tell the model more, type "y: your words".`
	if q.OffersAlways {
		return "Type y, n or always." + reason + "\n" + AlwaysMeans
	}
	return "Type y or n." + reason
}

// Approvals lists standing approvals, each with its whole input.
func Approvals(approvals []event.Approval) string {
	if len(approvals) == 0 {
		return "No standing approvals."
	}
	var lines []string
	for _, a := range approvals {
		head := a.ID + ": " + a.Tool + " by agent " + a.Agent
		if a.Sender != "" {
			head += ", approved by " + a.Sender
		}
		if a.Reason != "" {
			head += ": " + a.Reason
		}
		input := exact(approvedInput(a.Tool, a.Input))
		lines = append(lines, Line(head, noteWidth), outputMargin+strings.ReplaceAll(input, "\n", "\n"+outputMargin))
	}
	return strings.Join(lines, "\n")
}
