package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

const importedWords = "came with an import or a fork"

// Mode names a message's mode as the chat's keys do, as in "held context".
func Mode(r event.Receipt) string {
	return Text(strings.Replace(modeName(r.Mode, r.Urgent, r.Held), "inject", "context", 1))
}

func modeName(mode event.Mode, urgent, held bool) string {
	name := strings.Replace(string(mode), "followup", "follow-up", 1)
	if urgent {
		name = "urgent " + name
	}
	if held {
		name = "held " + name
	}
	return name
}

// Origin marks a message that no person sent to its session, as in " (from the
// lead agent)". It is empty for any other.
func Origin(r event.Receipt) string {
	if from := view.From(r); from != "" {
		return Text(" (" + from + ")")
	}
	return ""
}

// Relayed says that a subagent has read the steer that is called name.
func Relayed(name string, r event.Receipt) string {
	if len(r.RelayedTo) == 0 { // a token may not be shown them
		return Text(name + " reached a subagent")
	}
	return Text(name + " reached subagent " + r.RelayedTo[len(r.RelayedTo)-1])
}

// WaitsFor names what keeps a message pending, with the time of a scheduled one.
func WaitsFor(r event.Receipt) string {
	switch {
	case r.Held && (!r.DeliverAt.IsZero() || r.Mode != event.Followup):
		return heldUntil(r)
	case !r.DeliverAt.IsZero():
		return "its time, " + Time(r.DeliverAt)
	case r.WaitingOn == event.OnTime:
		return "more from its sender"
	}
	return view.WaitsFor(r.WaitingOn)
}

// heldUntil names what a held message waits for. Only a follow-up stays behind when another message starts a turn.
func heldUntil(r event.Receipt) string {
	switch {
	case !r.DeliverAt.IsZero():
		return "a resume, and its time, " + Time(r.DeliverAt)
	case r.Mode != event.Followup:
		return "a resume, or the next message"
	}
	return "a resume"
}

// Time writes a time in this machine's zone, in a form that the flag --at reads.
func Time(at time.Time) string { return at.Local().Format("2006-01-02 15:04:05 -07:00") }

// Receipt says on one line where a message is.
func Receipt(r event.Receipt) string {
	where := "is " + string(r.State)
	switch r.State {
	case event.MessagePending:
		where = "waits for " + WaitsFor(r)
	case event.MessageDelivered:
		where = fmt.Sprintf("reached the model in turn %d, step %d", r.Turn, r.Step)
	case event.MessageCompleted:
		where = fmt.Sprintf("was answered in turn %d", r.Turn)
	case event.MessageUnanswered:
		where = fmt.Sprintf("reached the model, but turn %d %s", r.Turn, outcomeName(r.Outcome))
	case event.MessageRejected:
		where = "was rejected: " + r.Reason
	}
	switch {
	case r.Imported:
		where = importedWords
	case r.Mode == event.Aside && r.State == event.MessagePending:
		where = "is being answered"
	case r.Mode == event.Aside && r.State == event.MessageCompleted:
		where = "was answered"
	case r.Mode == event.Aside && r.State == event.MessageUnanswered:
		where = "was not answered: " + r.Reason
	}
	if r.Rewound {
		where += ", and was then rewound"
	}
	if len(r.RelayedTo) > 0 {
		where += ", and was read by " + strings.Join(r.RelayedTo, ", ")
	}
	return Text(fmt.Sprintf("%s %s%s %s", modeName(r.Mode, r.Urgent, r.Held), r.ID, Origin(r), where))
}

// Message is [Said], but leaves a notify's sender to its [Origin], since nobody said it.
func Message(r event.Receipt) string {
	switch {
	case r.Result != nil && r.Result.Status == event.CallUnknown:
		return "(no result)"
	case r.Result != nil:
		return Text(string(r.Result.Status) + ": " + cmp.Or(r.Text, "(no output shown)"))
	case r.Mode == event.Notify:
		return Said("", r.Content)
	}
	return Said(view.Writer(r), r.Content)
}

// Said is a message's text, after its sender, the number of its images and the names of its files.
func Said(sender string, content event.Content) string {
	text, images := content.Text, 0
	if text == "" && len(content.Parts) == 0 {
		text = view.NotShown
	}
	for _, part := range slices.Backward(content.Parts) {
		switch part.Type {
		case event.ImagePart:
			images++
		case event.FilePart:
			text = "[" + cmp.Or(part.Name, "file") + "] " + text
		}
	}
	if images > 0 {
		text = "[" + view.Count(images, "image") + "] " + text
	}
	if sender != "" {
		text = sender + ": " + text
	}
	return Text(text)
}
