package agui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// add applies an update to the thread.
func (t *thread) add(u event.Update) {
	if m := u.Message; m != nil && m.ID == t.anchor && m.Change == event.ChangeDelivered {
		t.anchor = ""
	}
	switch {
	case u.Message != nil:
		t.addMessage(u.Seq, u.Message)
	case t.anchor != "":
	case u.Text != nil && u.Text.Kind == event.TextDelta:
		t.appendText(t.part(u.Seq, "assistant", u.Text.Turn, u.Text.Step), u.Text.Text)
	case u.Text != nil && u.Text.Kind == event.ReasoningDelta:
		t.appendText(t.part(u.Seq, "reasoning", u.Text.Turn, u.Text.Step), u.Text.Text)
	case u.Reply != nil:
		t.endReply(u.Seq, u.Reply)
	case u.Call != nil && u.Call.Change == event.ChangeProposed:
		t.addCall(u.Seq, u.Call)
	case u.Call != nil && u.Call.Change == event.ChangeEnded:
		t.addResult(u.Seq, u.Call)
	case u.Rewind != nil:
		t.remove(func(it *item) bool { return it.seq >= u.Rewind.From })
	}
}

// addMessage shows what people said. A steer shows while it waits, so that whoever approves a
// call has seen it; any other message, once it is delivered.
func (t *thread) addMessage(seq int64, m *event.MessageView) {
	if m.From != "" {
		return
	}
	it := &item{id: m.ID, role: "user", name: m.Sender, text: []byte(m.Text)}
	if m.Text == "" && len(m.Parts) == 0 {
		it.text = []byte(view.NotShown)
	}
	isIt := func(other *item) bool { return other.id == m.ID }
	isPendingSteer := m.State == event.MessagePending && m.Mode == event.Steer && m.DeliverAt.IsZero()
	switch {
	case m.Change == event.ChangeRedacted:
		if known := t.find(m.ID); known != nil {
			t.rewrite(known, it.text)
		}
	case m.Change == event.ChangeDelivered, isPendingSteer && m.Held:
		if t.remove(isIt); t.anchor == "" {
			it.seq = seq
			t.insert(len(t.items), it)
			t.showMessage(it)
		}
	case isPendingSteer:
		if i := slices.IndexFunc(t.waiting, isIt); i >= 0 {
			t.waiting[i], t.isStale = it, true
			return
		}
		t.remove(isIt)
		t.waiting = append(t.waiting, it)
		t.showMessage(it)
	case m.State == event.MessagePending, m.State == event.MessageCancelled, m.State == event.MessageRejected:
		t.remove(isIt)
	}
}

// showMessage sends a user's message, unless the client has it: text under a known id is appended.
func (t *thread) showMessage(it *item) {
	if !t.isLive || slices.Contains(t.shown, it.id) {
		return
	}
	t.shown = append(t.shown, it.id)
	start := object{"type": "TEXT_MESSAGE_START", "messageId": it.id, "role": it.role}
	if it.name != "" {
		start["name"] = it.name
	}
	t.send(start)
	if len(it.text) > 0 {
		t.send(object{"type": "TEXT_MESSAGE_CONTENT", "messageId": it.id, "delta": string(it.text)})
	}
	t.send(object{"type": "TEXT_MESSAGE_END", "messageId": it.id})
}

// partID names a step's reply or reasoning, alike in every run and on every server. It has
// the session's id, since a page that moves to a fork keeps replies with the same numbers.
func (t *thread) partID(role string, turn, step int) string {
	return fmt.Sprintf("%s:%d.%d@%s", role, turn, step, t.session)
}

// replyID returns a posted message's id if Steerway wrote it, and otherwise "".
func (m Message) replyID() string {
	var turn, step int
	if _, err := fmt.Sscanf(m.ID, "assistant:%d.%d", &turn, &step); err != nil {
		return ""
	}
	return m.ID
}

// part returns a step's reply or reasoning, and adds it if it is new.
func (t *thread) part(seq int64, role string, turn, step int) *item {
	id := t.partID(role, turn, step)
	it := t.find(id)
	if it == nil {
		t.repair()
		it = &item{id: id, role: role, seq: seq}
		t.insert(len(t.items), it)
		if t.isLive {
			// The client appends it, which puts it behind the steers that wait.
			t.shown, t.isStale = append(t.shown, id), len(t.waiting) > 0
		}
	}
	return it
}

func (t *thread) appendText(it *item, text string) {
	if text == "" {
		return
	}
	it.text = append(it.text, text...)
	if t.grow(len(text)); !t.isLive {
		return
	}
	kind := "TEXT"
	if it.role == "reasoning" {
		kind = "REASONING"
	}
	if t.open != it {
		if t.endText(); it.role == "reasoning" {
			t.send(object{"type": "REASONING_START", "messageId": it.id})
		}
		t.send(object{"type": kind + "_MESSAGE_START", "messageId": it.id, "role": it.role})
		t.open = it
	}
	t.send(object{"type": kind + "_MESSAGE_CONTENT", "messageId": it.id, "delta": text})
}

func (t *thread) endText() {
	switch {
	case t.open == nil:
	case t.open.role == "reasoning":
		t.send(object{"type": "REASONING_MESSAGE_END", "messageId": t.open.id})
		t.send(object{"type": "REASONING_END", "messageId": t.open.id})
	default:
		t.send(object{"type": "TEXT_MESSAGE_END", "messageId": t.open.id})
	}
	t.open = nil
}

// endReply makes what was streamed of a step equal to what the log has.
func (t *thread) endReply(seq int64, reply *event.ReplyView) {
	for _, whole := range []struct{ role, text string }{{"reasoning", reply.Reasoning}, {"assistant", reply.Text}} {
		if whole.text == "" {
			id := t.partID(whole.role, reply.Turn, reply.Step)
			t.remove(func(it *item) bool { return it.id == id })
			continue
		}
		it := t.part(seq, whole.role, reply.Turn, reply.Step)
		if rest, continues := strings.CutPrefix(whole.text, string(it.text)); continues {
			t.appendText(it, rest)
		} else {
			t.rewrite(it, []byte(whole.text))
		}
	}
	if reply.Replaces > 0 {
		for _, broken := range slices.Backward(t.items) {
			if broken.role == "assistant" && broken.id != t.partID("assistant", reply.Turn, reply.Step) {
				t.rewrite(broken, broken.text[:max(len(broken.text)-reply.Replaces, 0)])
				break
			}
		}
	}
	t.endText()
	// While a steer waits, its own run is about to write to the page, and brings the repair.
	if len(t.waiting) == 0 {
		t.repair()
	}
}

func (t *thread) addCall(seq int64, c *event.CallView) {
	reply := t.part(seq, "assistant", c.Turn, c.Step)
	call, size := toolCall{id: c.ID, tool: c.Tool, input: cmp.Or(string(c.Input), "{}")}, reply.size()
	reply.calls = append(reply.calls, call)
	t.grow(reply.size() - size)
	t.emit(object{"type": "TOOL_CALL_START", "toolCallId": c.ID, "toolCallName": c.Tool, "parentMessageId": reply.id})
	t.emit(object{"type": "TOOL_CALL_ARGS", "toolCallId": c.ID, "delta": call.input})
	t.emit(object{"type": "TOOL_CALL_END", "toolCallId": c.ID})
}

// addResult puts a call's result behind its reply's other results, as the client does.
func (t *thread) addResult(seq int64, c *event.CallView) {
	text := c.Output
	if c.Words != "" {
		text = strings.TrimSpace(c.Words + "\n" + c.Output)
	}
	result := &item{id: "result:" + c.ID, role: "tool", seq: seq, text: []byte(text), call: c.ID, status: string(c.Status)}
	at := slices.Index(t.items, t.find(t.partID("assistant", c.Turn, c.Step))) + 1
	if at == 0 {
		return // the call was made ahead of the replay
	}
	for at < len(t.items) && t.items[at].role == "tool" {
		at++
	}
	t.insert(at, result)
	t.emit(object{"type": "TOOL_CALL_RESULT", "messageId": result.id, "toolCallId": c.ID, "role": "tool", "content": text, "metadata": object{"status": c.Status}})
}
