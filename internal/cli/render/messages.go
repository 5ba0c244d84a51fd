package render

import (
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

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

// Receipt says on one line where a message is.
func Receipt(r event.Receipt) string {
	where := "is " + string(r.State)
	switch r.State {
	case event.MessagePending:
		where = "waits for " + view.WaitsFor(r.WaitingOn)
	case event.MessageDelivered:
		where = fmt.Sprintf("reached the model in turn %d, step %d", r.Turn, r.Step)
	case event.MessageCompleted:
		where = fmt.Sprintf("was answered in turn %d", r.Turn)
	case event.MessageUnanswered:
		where = fmt.Sprintf("reached the model, but turn %d %s", r.Turn, outcomeName(r.Outcome))
	case event.MessageRejected:
		where = "was rejected: " + r.Reason
	}
	if len(r.RelayedTo) > 0 {
		where += ", and was read by " + strings.Join(r.RelayedTo, ", ")
	}
	return Text(fmt.Sprintf("%s %s%s %s", modeName(r.Mode, r.Urgent, r.Held), r.ID, Origin(r), where))
}

// Said is a message's text, after its sender and the number of its images.
func Said(sender string, content event.Content) string {
	text, images := content.Text, 0
	if text == "" && len(content.Parts) == 0 {
		text = view.NotShown
	}
	for _, part := range content.Parts {
		if part.Type == event.ImagePart {
			images++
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
