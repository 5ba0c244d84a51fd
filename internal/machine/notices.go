package machine

import (
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
)

// Everything that the runtime says to a model is worded here, and is stored in
// the events as it was said, so rewording it changes no history.

// The advisories that an agent has unless it words its own.
const (
	SteerAdvisory  = "[The user sent the next message while you were working. If it changes the task, take it up now; otherwise acknowledge it and carry on.]"
	InjectAdvisory = "[The next message is context that was added for you, not a request.]"
)

const (
	senderNotice   = "[The next message is from %q.]"
	continueNotice = "[Your last reply was cut short. Continue from where it ended, without repeating it.]"
	whyMalformed   = "The input must be a JSON object, and this is not one: "

	detachedNote = "[still running] The call goes on in the background%s. You will be told its result when it ends; do not run it again."
	whyDetached  = ", because the user sent an urgent message"

	redactedText = "[This message was removed.]"

	ancestorRemark = "A session above this subagent has a steer that its model has not read yet."

	whyGate          = "The user sent a message before it could start. Read that, then decide again."
	whyGateMidway    = "The user sent a message before it could go on. Read that, then decide again."
	whyUrgent        = "The user sent an urgent message before it could start. Read that, then decide again."
	whyTurnEnded     = "The turn was stopped."
	whyIgnoredStop   = "It was asked to stop and did not answer; it may still be running."
	whyCrashed       = "The process that ran it went away."
	whyRunLost       = "A crash cut a run of it short. "
	whyAfterUnknown  = "The result of a call before it is unknown."
	whyAfterDenial   = "A call before it was denied."
	whyDismissed     = "The user dismissed the question without answering it."
	whyTaskWithdrawn = "The subagent's task was withdrawn."
)

func whyDenied(reason string) string {
	if reason == "" {
		return ""
	}
	return fmt.Sprintf("The reason given: %q.", reason)
}

// whatWasAnswered keeps a person's answers from being lost with the call that asked.
func whatWasAnswered(answers []event.Answer) string {
	var said strings.Builder
	for _, answer := range answers {
		fmt.Fprintf(&said, " It had asked a question, and was answered %q.", answer.Text+string(answer.Values))
	}
	return said.String()
}

func whyChildFailed(last turnRecord) string {
	return strings.TrimSpace(fmt.Sprintf("The subagent's turn ended %s. %s", last.Outcome, last.Reason))
}

var statusNotes = map[event.CallStatus]string{
	event.CallNotStarted:  "The call never began.",
	event.CallInterrupted: "The call began and was stopped before its end.",
	event.CallUnknown:     "The call began and no result was recorded.",
	event.CallSkipped:     "The call was not run.",
	event.CallDenied:      "A person refused this call.",
	event.CallCancelled:   "A person cancelled this call.",
}

// resultNote names a status to the model, and says what it means.
func resultNote(r result, check bool) string {
	if r.status == event.CallCompleted {
		return ""
	}
	note := strings.TrimSpace("[" + string(r.status) + "] " + strings.TrimSpace(statusNotes[r.status]+" "+r.why))
	if check {
		note += " It may have had effects: check before you repeat it or build on it."
	}
	if len(r.calls) > 0 {
		note += "\nThe subagent's calls:" + listCalls(r.calls, "")
	}
	return note
}

var endNotices = map[event.Outcome]string{
	event.Interrupted: "The user stopped the work above before it was finished.",
	event.Blocked:     "The work above ended before it was finished, because a message was refused.",
	event.Failed:      "The work above ended before it was finished, because of an error.",
	event.MaxTokens:   "The reply above was cut off at the limit on output.",
	event.MaxSteps:    "The work above ended before it was finished, at the limit on steps.",
}

// endNotice tells the model what the report tells the user.
func endNotice(ended *event.TurnEnded) string {
	if len(ended.Calls) == 0 {
		return "[" + endNotices[ended.Outcome] + "]"
	}
	return "[" + endNotices[ended.Outcome] + " Its calls:" + listCalls(ended.Calls, "") + "]"
}

// listCalls lists the latest calls, and any earlier one that needs a look.
func listCalls(calls []event.CallReport, indent string) string {
	const latest = 20
	var list strings.Builder
	if len(calls) > latest {
		fmt.Fprintf(&list, "\n%s(the last %d of %d, and any earlier one to check)", indent, latest, len(calls))
	}
	for i, c := range calls {
		if i < len(calls)-latest && !c.Check {
			continue
		}
		fmt.Fprintf(&list, "\n%s- %s (%s): %s", indent, c.Tool, c.ID, c.Status)
		if c.Check {
			list.WriteString(", may have had effects")
		}
		list.WriteString(listCalls(c.Calls, indent+"  "))
	}
	return list.String()
}
