package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// Everything that Steerway says to a person about a session is worded here. The words are
// plain text that may quote people and models, so a front end must make them inert.

const summaryWords = "For the model, the oldest part of the conversation was replaced by a summary."

var endings = map[event.Outcome]string{
	event.Interrupted: "The turn was stopped",
	event.Blocked:     "A hook rejected a message, so the turn ended",
	event.Failed:      "The turn failed",
	event.MaxTokens:   "The reply reached the limit on output",
	event.MaxSteps:    "The turn reached the limit on steps",
}

// Ending says how a turn ended. It is empty for one that completed.
func Ending(outcome event.Outcome, reason string) string {
	if outcome == event.Completed {
		return ""
	}
	return sentence(cmp.Or(endings[outcome], "The turn ended "+string(outcome)), reason)
}

func sentence(statement, reason string) string {
	if reason == "" {
		return statement + "."
	}
	return statement + ": " + reason
}

var waits = map[event.WaitingOn]string{
	event.OnModel:    "the model to finish its reply",
	event.OnTool:     "the running tools to finish",
	event.OnQuestion: "an answer to the open question",
	event.OnTurn:     "the work ahead of it",
	event.OnStop:     "the stopped turn to end",
	event.OnResume:   "a resume",
	event.OnWake:     "another message to start a turn",
	event.OnWorker:   "the agent to pick it up",
	event.OnAgent:    "a server that has its agent",
	event.OnTime:     "its time",
}

// WaitsFor names what keeps a message pending, as in "a resume".
func WaitsFor(on event.WaitingOn) string { return cmp.Or(waits[on], string(on)) }

// inboxWaits says what each pending message waits for, by its ID.
func inboxWaits(inbox []event.Receipt) map[string]string {
	if len(inbox) == 0 {
		return nil
	}
	words := make(map[string]string, len(inbox))
	for _, m := range inbox {
		words[m.ID] = "Waiting for " + WaitsFor(m.WaitingOn)
		switch {
		case m.Held && m.Mode != event.Followup && m.DeliverAt.IsZero():
			words[m.ID] = "Held: it starts no turn, and goes along with the next message"
		case m.Held:
			words[m.ID] = "Held until it is released, or the session is resumed"
		case m.WaitingOn == event.OnTime && m.DeliverAt.IsZero():
			words[m.ID] = "Waiting a moment for more from its sender"
		}
	}
	return words
}

// Unread says why a message has not reached the model and will not by itself. It is
// empty for one that has, or is on its way.
func Unread(m event.Receipt) string {
	switch {
	case m.State == event.MessageRejected:
		return sentence("The message was rejected", m.Reason)
	case m.State == event.MessageCancelled:
		return "The message was withdrawn before the model saw it."
	case m.Mode == event.Aside && m.State == event.MessageUnanswered:
		return sentence("The side question was not answered", m.Reason)
	case m.Held:
		return "The message is held, as happens when the turn before it is stopped or fails. It runs once the session is resumed."
	}
	return ""
}

// Paused says what a session waits for whose need is a resume.
const Paused = "The session is paused. It goes on once it is resumed."

// Pause is [Paused], unless only a subagent of the session is paused.
func Pause(s event.Session) string {
	if s.Status != event.Paused {
		return "A subagent is paused. The turn goes on once that is resumed."
	}
	return Paused
}

// Prompt asks a question in plain text. The reader may have been shown only a part of it.
func Prompt(q event.Question) string {
	switch {
	case q.Text == "" && q.Input == nil && q.Schema == nil:
		return fmt.Sprintf("The agent waits for a person. Seeing and resolving its %s needs the scope %s.", q.Kind, ScopeFor(q.Kind))
	case q.Kind == event.ApprovalQuestion:
		return strings.TrimSpace(fmt.Sprintf("%s\nMay %s run with this input?\n%s\nAnswer \"approved\" or \"denied\".", q.Text, q.Tool, q.Input))
	case q.Kind == event.FormQuestion:
		return strings.TrimSpace(fmt.Sprintf("%s\nAnswer with a JSON object that fits this schema:\n%s", q.Text, q.Schema))
	}
	return q.Text
}

// NotShown stands for the words of a message that the reader may not see, as when they
// were withdrawn or redacted.
const NotShown = "(words not shown)"

// Writer names a message's sender, and anyone else who has reworded it.
func Writer(m event.Receipt) string {
	if m.Editor == "" {
		return m.Sender
	}
	return m.Sender + " (reworded by " + m.Editor + ")"
}

// From says who wrote a message that no person sent to its session. It is empty for any other.
func From(m event.Receipt) string {
	switch {
	case m.Result != nil && m.Result.Status == event.CallUnknown:
		return "from Steerway: no result came in time for " + m.Result.Tool
	case m.Result != nil:
		return "the result of " + m.Result.Tool + ", from " + cmp.Or(m.Sender, "another system")
	case m.Mode == event.Notify:
		return "a notification from " + cmp.Or(Writer(m), "another system")
	case m.Author == event.AuthorRuntime:
		return "from Steerway"
	case m.Author == event.AuthorLead || m.ID == machine.TaskID && machine.IsChildID(m.Session):
		return "from the lead agent"
	case m.Original != nil:
		return "copied from " + m.Original.Session
	}
	return ""
}

// Resolution says how a question was closed, as in "approved by ana: go ahead".
func Resolution(resolution event.Resolution, a event.Answer, skipped bool) string {
	words := string(resolution)
	if a.Approve != nil {
		words = map[bool]string{true: "approved", false: "denied"}[*a.Approve]
	}
	if a.Always && !skipped {
		words += " always"
	}
	if a.Sender != "" {
		words += " by " + a.Sender
	}
	if skipped {
		words += ", but the call was skipped, because of a steer that the approver had not seen"
	}
	if said := cmp.Or(a.Reason, a.Text, string(a.Values)); said != "" {
		words += ": " + said
	}
	return words
}

var statuses = map[event.CallStatus]string{
	event.CallFailed:      "It failed.",
	event.CallNotStarted:  "It never began.",
	event.CallInterrupted: "It was stopped before its end.",
	event.CallUnknown:     "It began, and no result was recorded.",
	event.CallSkipped:     "It was not run, because a call before it was denied or got no answer.",
	event.CallDenied:      "It was denied.",
	event.CallCancelled:   "It was cancelled.",
	event.CallExpired:     "Nobody answered in time, so it did not go on.",
	event.CallDeferred:    "Another system has it, and will send its result.",
}

func resultWords(status event.CallStatus, steered, check bool, survivors []string) string {
	words := statuses[status]
	if steered && status == event.CallSkipped {
		words = "It was not run, because a steer was waiting."
	}
	if check {
		words += " It may have had effects: check what it left."
	}
	if len(survivors) > 0 {
		words += " These processes may still run: " + strings.Join(survivors, ", ") + "."
	}
	return strings.TrimSpace(words)
}

func backgroundWords(b *event.BackgroundEnded) string {
	return strings.TrimSpace("The background work of " + b.Tool + " has ended. " + resultWords(b.Status, false, b.Check, b.Survivors))
}

// Rewound sums up a rewind that has ended.
func Rewound(restored, conflicts []string, stands []event.CallReport) string {
	words := "The conversation was rewound."
	if len(restored) > 0 {
		words += " Restored: " + Count(len(restored), "file") + "."
	}
	if len(conflicts) > 0 {
		words += " Left alone: " + Count(len(conflicts), "file") + "."
	}
	if n := countCalls(stands); n > 0 {
		words += " Not undone: " + Count(n, "call") + "."
	}
	return words
}

// countCalls counts a subagent's calls in the place of its delegation.
func countCalls(calls []event.CallReport) (n int) {
	for _, c := range calls {
		n += max(countCalls(c.Calls), 1)
	}
	return n
}

func resolvedWords(of event.ResultOf) string {
	call := "the deferred call of " + of.Tool
	switch {
	case of.Late:
		return "A late result came for " + call + ": it " + string(of.Status) + "."
	case of.Status == event.CallUnknown:
		return "No result came in time for " + call + ". It may have had effects: check what it left."
	case of.Status == event.CallCancelled:
		return "Nothing waits any longer for " + call + ". The system that has it was not told, and may still carry it out."
	}
	return "The result came for " + call + ": it " + string(of.Status) + "."
}

func cutWords(reply event.Reply) string {
	switch {
	case reply.Cut == "":
		return ""
	case reply.Cut == event.CutByMaxTokens:
		return "cut short at the limit on output"
	case reply.Cut != event.CutBySteer:
		return "cut short"
	case len(reply.Begun) == 0:
		return "cut short by a steer"
	}
	tools := slices.Compact(slices.Sorted(slices.Values(reply.Begun)))
	return "cut short by a steer; " + Count(len(reply.Begun), "call") + " dropped: " + strings.Join(tools, ", ")
}

// Count puts a number before a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
