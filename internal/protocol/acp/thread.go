package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

// thread encodes the view's updates as the editor's thread, to which text can only be added.
type thread struct {
	session, workspace string
	update             func(sdk.SessionUpdate)

	// streaming says that the open step's reply has been shown in part.
	streaming bool
	// streamed is the text of that reply so far, without its reasoning.
	streamed strings.Builder
	// drafting says that the editor's plan shows a call that the model is writing.
	drafting bool
	// speaking is the agent's message with which the thread ends, if it does.
	speaking sdk.MessageId
	// lastReply is the text of the model's latest reply, until a person speaks.
	lastReply string
	// outputs has the end of what each running call has printed, by the call's id.
	outputs map[string]string
}

func (t *thread) show(u event.Update) {
	switch {
	case u.Text != nil && u.Text.Kind == event.OutputDelta:
		t.showOutput(u.Text)
	case u.Text != nil && u.Text.Kind == event.AnswerDelta: // a side question is no part of the thread
	case u.Text != nil:
		t.streaming = true
		if u.Text.Kind == event.TextDelta {
			t.streamed.WriteString(u.Text.Text)
		}
		t.showText(*u.Text)
	case u.Draft != nil:
		// A draft is shown as the plan, since it has no id yet and a tool call could not be taken back.
		t.drafting = true
		t.update(sdk.UpdatePlan(sdk.PlanEntry{
			Content: title("Writing a call: "+u.Draft.Tool, u.Draft.Gist), Priority: sdk.PlanEntryPriorityMedium, Status: sdk.PlanEntryStatusInProgress,
		}))
	case u.Reply != nil:
		t.endReply(u.Reply)
	case u.Call != nil:
		t.showCall(u.Call)
	case u.Question != nil && u.Question.Kind == event.ApprovalQuestion:
		t.showApproval(u.Question)
	case u.Turn != nil && u.Turn.Output != nil && u.Turn.Change == event.ChangeEnded:
		t.showTurnOutput(u.Turn)
	case u.Rewind != nil:
		t.note("%s", u.Rewind.Words)
	case u.Note != nil:
		t.note("%s", u.Note.Text)
	}
}

func (t *thread) showText(piece event.TextView) {
	id := sdk.MessageId(fmt.Sprintf("%s/%d/%d", piece.Kind, piece.Turn, piece.Step))
	if piece.Kind == event.TextDelta {
		t.say(id, piece.Text)
	} else if piece.Text != "" {
		chunk := sdk.UpdateAgentThoughtText(piece.Text)
		chunk.AgentThoughtChunk.MessageId = &id
		t.update(chunk)
	}
}

// showTurnOutput shows what a loop ended its turn with, unless the model has just said that.
func (t *thread) showTurnOutput(turn *event.TurnView) {
	text := fenced(string(turn.Output))
	_ = json.Unmarshal(turn.Output, &text) // it changes nothing unless the output is a string
	if text != t.lastReply {
		t.say(sdk.MessageId(fmt.Sprintf("output/%d", turn.Turn)), text)
	}
}

func (t *thread) endReply(reply *event.ReplyView) {
	// Text cannot be taken back, and a repeat is only known once the reply is whole.
	if reply.Replaces > 0 && t.streaming {
		t.note("The reply broke off and started over. The text just above replaces the words that it repeats.")
	} else if reply.Replaces > 0 {
		t.note("The reply broke off and starts over. The text below replaces the words that it repeats.")
	}
	if !t.streaming {
		t.showText(event.TextView{Kind: event.ReasoningDelta, Turn: reply.Turn, Step: reply.Step, Text: reply.Reasoning})
		t.showText(event.TextView{Kind: event.TextDelta, Turn: reply.Turn, Step: reply.Step, Text: reply.Text})
	} else if reply.Lost {
		t.note("That reply was cut off before it was stored.")
	} else {
		t.correctStreamed(reply)
	}
	t.streamed.Reset()
	if t.drafting {
		t.update(sdk.UpdatePlan([]sdk.PlanEntry{}...)) // the protocol refuses null
	}
	t.streaming, t.drafting, t.lastReply = false, false, reply.Text
	// Any other cut is explained by the note or the end of the turn that follows it.
	if reply.Cut == event.CutBySteer {
		t.note("The reply was %s.", reply.Words)
	}
}

// correctStreamed shows the stored reply, if a worker has stored other text than it streamed.
// A reply that was cut may have streamed a little more than it kept, which needs no correction.
func (t *thread) correctStreamed(reply *event.ReplyView) {
	switch streamed := t.streamed.String(); {
	case strings.TrimSpace(streamed) == strings.TrimSpace(reply.Text), reply.Cut != "" && strings.HasPrefix(streamed, reply.Text):
	case reply.Text == "":
		t.note("The agent took back the text just above.")
	default:
		t.note("The agent replaced the text just above with the text below.")
		t.say(sdk.MessageId(fmt.Sprintf("replacement/%d/%d", reply.Turn, reply.Step)), reply.Text)
	}
}

func (t *thread) say(id sdk.MessageId, text string) {
	if text == "" {
		return
	}
	// An editor that ignores ids would join two messages into one line.
	if t.speaking != "" && t.speaking != id {
		text = "\n\n" + text
	}
	chunk := sdk.UpdateAgentMessageText(text)
	chunk.AgentMessageChunk.MessageId, t.speaking = &id, id
	t.update(chunk)
}

// note adds Steerway's own words, which the model never sees.
func (t *thread) note(format string, args ...any) {
	t.say(sdk.MessageId(newID("note/")), "**Steerway:** "+fmt.Sprintf(format, args...))
}

func (t *thread) userSpoke() { t.speaking, t.lastReply = "", "" }

func (t *thread) showMessage(m *event.MessageView) {
	if m.Mode == event.Notify {
		t.note("The model read a notification, as data:\n%s", fenced("("+m.From+")\n"+render.Message(m.Receipt)))
		return
	}
	if m.From != "" {
		t.note("The subagent read a message %s:\n%s", m.From, fenced(said(m.Receipt)))
		return
	}
	t.userSpoke()
	blocks := blocksOf(m.Content)
	if m.Sender != "" {
		blocks = append([]sdk.ContentBlock{sdk.TextBlock(view.Writer(m.Receipt) + ": ")}, blocks...)
	}
	for _, block := range blocks {
		chunk := sdk.UpdateUserMessage(block)
		chunk.UserMessageChunk.MessageId = new(sdk.MessageId(m.ID))
		t.update(chunk)
	}
}

// said returns a message's text, after its sender.
func said(m event.Receipt) string {
	text := cmp.Or(m.Text, "(an image or a file)")
	if m.Sender != "" {
		text = view.Writer(m) + ": " + text
	}
	return text
}
