package render

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/steerway/steerway/event"
)

// Mode names a message's mode as the chat's keys do, as in "held context".
func Mode(mode event.Mode, urgent, held bool) string {
	return Text(strings.Replace(modeName(mode, urgent, held), "inject", "context", 1))
}

var authors = map[event.Author]string{event.AuthorLead: "the lead agent", event.AuthorRuntime: "Steerway"}

// Origin marks a message that no person sent to its session, as in " (from the
// lead agent)". It is empty for any other.
func Origin(session, id string, o event.Origin) string {
	// A subagent's task is the lead's words too, though the log gives it no author.
	if id == "task" && strings.Contains(session, "~") {
		o.Author = event.AuthorLead
	}
	switch {
	case o.Author != "":
		return Text(" (from " + cmp.Or(authors[o.Author], string(o.Author)) + ")")
	case o.Original != nil:
		return Text(" (copied from " + o.Original.Session + ")")
	}
	return ""
}

// Relayed says that a subagent has read the steer that is called name.
func Relayed(name string, relayed *event.InboxRelayed) string {
	reader := "a subagent"
	if n := len(relayed.Copies); n > 0 { // a token may not be shown them
		reader = "subagent " + relayed.Copies[n-1].Session
	}
	return Text(name + " reached " + reader)
}

// Remarks returns a line for each thing that people said to a delegation's subagent,
// one for the messages that it never read, and one for processes that outlived the call.
func Remarks(result *event.CallFinished) (lines []string) {
	for _, r := range result.Remarks {
		lines = append(lines, Line(cmp.Or(r.Sender, "someone")+" told "+r.Session+": "+r.Text, noteWidth))
	}
	if len(result.Cancelled) > 0 {
		lines = append(lines, unread(result.Cancelled))
	}
	if len(result.Survivors) > 0 {
		lines = append(lines, survivors(result.Survivors))
	}
	return lines
}

func unread(ids []string) string { return Text("cancelled unread: " + strings.Join(ids, ", ")) }

// WaitsFor names what keeps a message pending, as in "a resume".
func WaitsFor(r event.Receipt) string { return Text(waitsFor(r)) }

// Said is a message's text, after its sender and the number of its images.
func Said(sender string, content event.Content) string { return Text(said(sender, content)) }

// Result says on one line what became of a call that did not complete.
func Result(result *event.CallFinished) string {
	return Text(callStatus(result.Status, result.Check)) + "  " + Line(noteOf(result), noteWidth)
}

// noteOf is what the model was told, unless that only repeats the status.
func noteOf(result *event.CallFinished) string {
	if result.Status == event.CallInterrupted && result.Check {
		return ""
	}
	note, _, _ := strings.Cut(strings.TrimPrefix(result.Note, "["+string(result.Status)+"]"), "\n")
	return note
}

// Call names a call on one line: its tool, and the gist of its input.
func Call(call event.Call, width int) string {
	var input struct{ Command, Pattern, Path, Task, Question, Title string }
	_ = json.Unmarshal(call.Input, &input) // input of another shape is shown as it is
	gist := cmp.Or(input.Command, input.Pattern, input.Path, input.Task, input.Question, input.Title, call.Malformed, string(call.Input))
	return Line(call.Tool+" "+gist, width)
}

// YesOrNo reads a typed answer, and says whether it was either.
func YesOrNo(typed string) (yes, clear bool) {
	switch strings.ToLower(strings.TrimSpace(typed)) {
	case "y", "yes", "true":
		return true, true
	case "n", "no", "false":
		return false, true
	}
	return false, false
}

// Value gives typed text the field's type. The server refuses a misfit.
func (f Field) Value(typed string) any {
	for _, choice := range f.Choices {
		var word string
		if json.Unmarshal(choice, &word) == nil && word == typed {
			return word
		}
	}
	for _, choice := range f.Choices {
		var word string
		if json.Unmarshal(choice, &word) == nil && strings.EqualFold(word, typed) {
			return word
		}
	}
	if yes, clear := YesOrNo(typed); clear && f.Type == "boolean" {
		return yes
	}
	if f.Type != "string" && json.Valid([]byte(typed)) {
		return json.RawMessage(typed)
	}
	return typed
}
