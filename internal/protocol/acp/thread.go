package acp

import (
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// thread turns events into updates. A reply is shown once, whether it arrives
// in deltas, whole, or both.
type thread struct {
	session string
	// stopHint is the command that stops the session from outside the editor.
	stopHint string
	update   func(sdk.SessionUpdate)

	workspace string
	// text and thought are what has been shown of the open step's reply.
	text, thought strings.Builder
	// reply is the seq at which that reply began. It names its messages.
	reply int64
	// speaking is the agent's message with which the thread ends, if it does.
	speaking sdk.MessageId
	calls    map[string]*toolCall
	draft    *draft
	// borrowed holds the calls that stand for subagents' approvals, by question.
	borrowed map[string]sdk.ToolCallId
}

func newThread(session, stopHint string, update func(sdk.SessionUpdate)) *thread {
	return &thread{session: session, stopHint: stopHint, update: update, calls: map[string]*toolCall{}, borrowed: map[string]sdk.ToolCallId{}}
}

func (t *thread) show(e event.Event) {
	switch b := e.Body.(type) {
	case *event.SessionCreated:
		t.workspace = b.Workspace
	case *event.SessionUpdated:
		t.workspace = b.Workspace
	case *event.StepStarted, *event.LeaseEnded:
		if t.text.Len() > 0 {
			t.note("That reply was cut off before it was stored.")
		}
		t.reply = e.Seq
		t.endReply()
	case *event.TurnEnded:
		t.endReply()
	case *event.Delta:
		switch b.Kind {
		case event.TextDelta:
			t.say(t.messageID("reply"), unseen(&t.text, b.Offset, b.Text))
		case event.ReasoningDelta:
			t.think(unseen(&t.thought, b.Offset, b.Text))
		}
	case *event.CallDelta:
		t.showDraft(b)
	case *event.StepReplied:
		t.think(unseen(&t.thought, 0, b.Reasoning))
		t.say(t.messageID("reply"), unseen(&t.text, 0, b.Text))
		t.endReply()
		if len(b.Begun) > 0 {
			t.note("A steer cut the reply short, and dropped %s that the model had begun.", render.Count(len(b.Begun), "call"))
		}
	case *event.QuestionClosed:
		if b.Skipped {
			t.note("The call was approved but did not run: a steer was waiting that the approver had not seen. The model reads that first.")
		}
	case *event.StepFailed:
		t.endReply()
		if !b.RetryAt.IsZero() {
			t.note("The model's request failed, and will be tried again: %s", b.Reason)
		}
	case *event.CompactionFinished:
		t.note("The oldest part of the conversation was summarised for the model.")
	}
	t.showCall(e.Body)
}

func (t *thread) endReply() {
	t.text.Reset()
	t.thought.Reset()
	t.endDraft()
}

// unseen returns what text, which belongs at offset, adds to shown. A new
// connection repeats the text so far.
func unseen(shown *strings.Builder, offset int, text string) string {
	known := shown.Len() - offset
	if known < 0 || known >= len(text) {
		return ""
	}
	shown.WriteString(text[known:])
	return text[known:]
}

func (t *thread) messageID(kind string) sdk.MessageId {
	return sdk.MessageId(fmt.Sprintf("%s/%d", kind, t.reply))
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

func (t *thread) think(text string) {
	if text != "" {
		chunk := sdk.UpdateAgentThoughtText(text)
		chunk.AgentThoughtChunk.MessageId = new(t.messageID("thought"))
		t.update(chunk)
	}
}

// note adds Steerway's own words, which the model never sees.
func (t *thread) note(format string, args ...any) {
	t.say(sdk.MessageId(newID("note/")), "**Steerway:** "+fmt.Sprintf(format, args...))
}

func (t *thread) userSpoke() { t.speaking = "" }

func (t *thread) showMessage(m *event.InboxDelivered) {
	switch {
	case m.Author == event.AuthorRuntime:
		t.note("The subagent was told:\n%s", fenced(m.Text))
		return
	case m.Author == event.AuthorLead:
		t.note("The lead agent steered this subagent:\n%s", fenced(m.Text))
		return
	case m.Original != nil:
		t.note("The subagent read a steer that was sent to `%s`:\n%s", m.Original.Session, fenced(render.Said(m.Sender, m.Content)))
		return
	}
	t.userSpoke()
	blocks := blocksOf(m.Content)
	if m.Sender != "" {
		blocks = append([]sdk.ContentBlock{sdk.TextBlock(m.Sender + ": ")}, blocks...)
	}
	for _, block := range blocks {
		chunk := sdk.UpdateUserMessage(block)
		chunk.UserMessageChunk.MessageId = new(sdk.MessageId(m.ID))
		t.update(chunk)
	}
}
