package machine

import (
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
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
	reworderNotice = "[The next message is from %q, as reworded by %q.]"
	continueNotice = "[Your last reply was cut short. Continue from where it ended, without repeating it.]"
	restartNotice  = "[Your last reply was cut short, so it does not count as your answer. Give it again in full, as far as it still applies after the next message.]"
	noSteerNotice  = "[The message for which your calls were held back was withdrawn, so there is none to read. Repeat those calls if they still apply.]"
	emptyNotice    = "[Your last reply had no answer and no call in it. Give your answer now, or make a call.]"
	goOnNotice     = "[Go on with the next part of the work.]"
	retryNotice    = "[The user asked you to try again. Go on from where that work ended.]"
	whyRepeated    = " This same call has now failed in the same way %d times, and will again. Change it, do something else, or tell the user what is in the way."
	whyMalformed   = "The input must be a JSON object, and this is not one: "

	copyNotice      = "[While you were working, the user told your lead the next message, %q. Follow it if it bears on your task; otherwise carry on.]"
	retractedNotice = "[The message %q, which was passed on to you earlier, was withdrawn. It no longer applies.]"
	rewordedNotice  = "[The message %q, which was passed on to you earlier, was reworded. Its old words no longer apply.]"

	retractedAboveNotice = "[A message that your lead had read when it gave you this task was since withdrawn or reworded, and your task may rest on it. Change nothing more: report what you have done so far, so that your lead can decide again.]"

	approvedTaskNotice    = "[The person who approved this delegation said: %q.]"
	backgroundEndedNotice = "[What the subagent had left running in the background was ended with it:%s]"
	remarksOmittedNotice  = "[People said more to the subagent than fits here. Only the latest follows.]"
	ongoingNotice         = "[When that summary was written, these calls of yours had not ended. You will be told the result of each; do not run them again:%s]"

	rewindOpening   = "[The user took the conversation back to this point.\n"
	forkOpening     = "[This conversation goes on in a copy."
	deferralOpening = "[The deferred call "

	deferralCancelledNotice = deferralOpening + "%s of %s was cancelled, so nothing waits for its result. The system that had it was not told, and may still carry it out: check before you repeat it.%s]"
	subagentsCallNotice     = " It is not a call of your own, even if one has the same id: the subagent with the task %q made it."
	subagentsResultNotice   = "[The next notice is about a call.%s]"
	unansweredResultNotice  = "[The status of the deferred call %s of %s is now %s. Only the subagent was given any output.]"
	unansweredNotice        = "[The subagent was told this about its deferred calls, and its report may not take it into account:]"

	forkNotice  = forkOpening + " The calls that were still running or deferred stayed with the original, so you will not be told their results.]"
	asideNotice = "[The user asks the next message on the side, while your work goes on without you. Answer it briefly, from what you know. You can call no tool, and will not remember this. What is going on now:\n%s]"

	redactedText      = "[This message was removed.]"
	refusedText       = "[This was left out, because the model's host refused the request that held it.]"
	refusedImageText  = "[An image or a PDF was left out here, because the model's host would not take it.]"
	refusedPDFText    = "[A PDF was left out here, because the model's host would not take it.]"
	refusedImportText = "[The earlier conversation was left out here, because the model's host would not take it.]"
	tooLargeText      = "[This was left out, because it does not fit the context window.]"

	// A result is stored before the steer is read, and the steer may yet be withdrawn.
	whyGate            = "It was held back so that you can first read any new message. Repeat whatever still applies."
	whyApprovedUnseen  = "It was approved by someone who had not seen every message. " + whyGate
	whyTurnEnded       = "The turn was stopped."
	whyIgnoredStop     = "It was asked to stop and did not answer; it may still be running."
	whyShutDown        = "The server was shut down."
	whyCrashed         = "The process that ran it went away."
	whyRunLost         = "A crash cut a run of it short. "
	whyAfterUnknown    = "The result of a call before it is unknown."
	whyAfterDenial     = "A call before it was denied."
	whyAfterExpiry     = "Nobody answered the question of a call before it."
	whyTooManyDeferred = "It was handed to another system, but %d calls already wait for results, which is the limit. If its result comes, you will be told."
	whyNoTimers        = "It was handed to another system, but its timeout needs a store that is a store.Timers. If its result comes, you will be told."
	whyDismissed       = "The user dismissed the question without answering it."
	whyTaskWithdrawn   = "The subagent's task was withdrawn."
)

func cutNotice(begun []string) string {
	if len(begun) == 0 {
		return "[Your last reply was cut short so that you can first read any new message. Repeat whatever still applies.]"
	}
	return fmt.Sprintf("[Your last reply was cut short so that you can first read any new message. You had begun these calls, and none of them ran: %s. Repeat whatever still applies.]",
		strings.Join(begun, ", "))
}

// detachedNote gives the call's id, which not every provider shows to its model.
func detachedNote(c *Call) string {
	return fmt.Sprintf("[still running] The call goes on in the background, under the id %s. You will be told its result when it ends; do not run it again.", c.ID)
}

func ongoingLine(c event.Call, subagent string) string {
	const inputBytes = 400
	line := fmt.Sprintf("\n- %s (id %s) with %s", c.Tool, c.ID, history.Clip(string(c.Input), inputBytes))
	if subagent != "" {
		line += ", which the subagent " + subagent + " works on"
	}
	return line
}

func deferredLine(call event.DeferredCall, whose string) string {
	const noteBytes = 400
	return fmt.Sprintf("\n- %s (id %s), which another system has: %q%s", call.Tool, call.ID, history.Clip(call.Note, noteBytes), whose)
}

// rewindNotice tells the model what a rewind could not take back. It is empty if that is nothing.
func rewindNotice(undone Undone, repeated []event.Quote, leftOut int) string {
	const latest = 50
	list := func(calls []PastCall) (text string) {
		if len(calls) > latest {
			text = fmt.Sprintf("\n(the last %d of %d)", latest, len(calls))
		}
		for _, c := range calls[max(len(calls)-latest, 0):] {
			text += strings.TrimSuffix(fmt.Sprintf("\n- %s (id %s) with %s", c.Tool, c.ID, c.Input), " with ") + ": " + string(c.Status)
			if c.Check {
				text += ", may have had effects"
			}
		}
		return text
	}
	var said []string
	if len(undone.Told) > 0 {
		said = append(said, "These calls were made in the part that was taken back, and were not undone. Do not repeat them unawares:"+list(undone.Told))
	}
	if len(undone.Ended) > 0 {
		said = append(said, "These calls, which were still going on, have ended:"+list(undone.Ended))
		if n := len(undone.EverRestored); n > 0 {
			said = append(said, fmt.Sprintf("Whatever they changed in these files after this point has been undone: %q.", undone.EverRestored[:min(n, latest)]))
		}
	}
	if n := len(undone.Conflicts); n > 0 {
		said = append(said, fmt.Sprintf("These files were not put back, as somebody else has changed them or they cannot be written: %q.", undone.Conflicts[:min(n, latest)]))
	}
	if len(undone.Lasting) > 0 {
		said = append(said, "You were told this in that part, and it still holds:\n"+strings.Join(undone.Lasting, "\n"))
	}
	if len(repeated) > 0 {
		said = append(said, "The notifications that came in that part follow.")
	}
	for i, q := range repeated {
		if q.Result != nil && IsChildID(q.Result.Session) {
			said = append(said, fmt.Sprintf("Number %d is about a subagent's call, and none of your own.", i+1))
		}
	}
	if leftOut > 0 {
		said = append(said, fmt.Sprintf("Another %d came, which do not fit here.", leftOut))
	}
	if len(said) == 0 {
		return ""
	}
	return rewindOpening + strings.Join(said, "\n") + "]"
}

// IsLasting reports whether a copied entry is a notice about calls that stays true when it is
// rewound. So the words with which these notices begin are part of the stored format.
func IsLasting(e event.Entry) bool {
	begins := func(opening string) bool { return strings.HasPrefix(e.Text, opening) }
	return e.Role == event.NoticeRole && e.Message == "" && (begins(rewindOpening) || begins(forkOpening) || begins(deferralOpening))
}

// withReason adds to a call's note the words that came with its approval.
func withReason(note, reason string) string {
	if reason == "" {
		return note
	}
	return strings.TrimSpace(fmt.Sprintf("%s\n[The person who approved this call said: %q.]", note, reason))
}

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
		fmt.Fprintf(&said, " It had asked a question, and was answered %q.", answerText(answer))
	}
	return said.String()
}

// OmittedName names to a person what an omission leaves out.
func OmittedName(b *event.HistoryOmitted) string {
	name := "the conversation"
	if b.Message != "" {
		name = fmt.Sprintf("message %q", b.Message)
	} else if b.Call != "" {
		name = fmt.Sprintf("the result of call %q", b.Call)
	}
	switch {
	case history.OmitsImport(b):
		return "the conversation that the session began with"
	case b.PDFs:
		return "the PDFs of " + name
	case b.Images:
		return "the images of " + name
	}
	return name
}

// omittedReason ends the reason of a turn that left content out of later requests.
func omittedReason(omissions []*event.HistoryOmitted) string {
	const named = 5
	var what []string
	for _, b := range omissions[:min(len(omissions), named)] {
		what = append(what, OmittedName(b))
	}
	if len(omissions) > named {
		what = append(what, fmt.Sprintf("%d more", len(omissions)-named))
	}
	return fmt.Sprintf("; later requests leave out %s, so the session can go on", strings.Join(what, ", "))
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
	event.CallExpired:     "Nobody answered in time, so the call did not go on.",
	event.CallDeferred:    "The call was handed to another system, and has not ended. You will be told its result; do not run it again.",
}

// resultNote names a status to the model, and says what it means.
func resultNote(r result, check, byModel bool) string {
	if r.status == event.CallCompleted {
		return ""
	}
	meaning := statusNotes[r.status]
	if r.status == event.CallCancelled && byModel {
		meaning = "You cancelled this call."
	}
	note := strings.TrimSpace("[" + string(r.status) + "] " + strings.TrimSpace(meaning+" "+strings.TrimSpace(r.why)))
	if check {
		note += " It may have had effects: check before you repeat it or build on it."
	}
	if len(r.survivors) > 0 {
		note += " These processes could not be ended, and may still run: " + strings.Join(r.survivors, ", ") + "."
	}
	if len(r.calls) > 0 {
		note += "\nThe subagent's calls:" + listCalls(r.calls, "")
	}
	return note
}

// WasSteered reports whether an unread steer kept a call from running. Format 1 says that only in the note.
func WasSteered(b *event.CallFinished) bool {
	return b.Steered || strings.HasPrefix(b.Note, "[skipped] The call was not run. The user sent a")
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
