package aisdk

import (
	"context"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// A history has the messages of at most so many of the latest events, and of those the latest
// that have about so many bytes.
const (
	historyEvents = 10_000
	historyBytes  = 8 << 20
)

// History is the conversation as a page's list of messages.
type History struct {
	Messages []*Message `json:"messages"`
}

// attachment is the data of a part that stands for an image or a file of a user's message.
type attachment struct {
	Name      string `json:"name,omitempty"`
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
}

// History returns the messages that a page would have, had it streamed every reply. It leaves
// out those that are pending or rewound.
func (c Chat) History(ctx context.Context) (History, error) {
	state, err := c.State(ctx)
	if err != nil || state.Seq == 0 {
		return History{Messages: []*Message{}}, err
	}
	var at steps
	h := &historian{messages: []*Message{}, calls: map[string]*Part{}}
	// One encoder serves all replies, since a call may end in a later reply than it began.
	e := newEncoder(c.Session.ID(), "", nil, h.add)
	begin := func(seq int64) { e.id, e.started, e.inStep = c.replyID(seq), false, false }
	for u, err := range c.updates(ctx, event.ViewQuery{After: cursorBefore(max(state.Seq-historyEvents, 1)), Until: state.Seq}) {
		if err != nil {
			return History{}, err
		}
		h.seq = u.Seq
		switch startsStep := at.add(u); {
		case startsStep && (at.step == 1 || e.id == ""):
			begin(at.seq)
		case isFromPerson(u) && u.Message.Imported:
			h.addUser(u.Message.Receipt)
			begin(u.Seq)
		case isFromPerson(u) && (at.step == 1 || c.TakesOver(u)):
			h.addUser(u.Message.Receipt)
			begin(at.seq)
		case u.Rewind != nil:
			h.rewind(u.Rewind.From)
			begin(u.Seq) // the reply that was being written may be gone
		case u.Turn != nil && u.Turn.Turn != at.turn: // a turn with no step has no reply
		case u.Reply != nil && u.Reply.Turn == 0 && e.id == "":
			begin(u.Seq)
			e.add(u)
		case u.Session == nil && u.Text == nil && e.id != "":
			e.add(u)
		}
	}
	e.ask(c.Caller.Reader(c.Session.ID()).Session(state).Questions)
	return History{Messages: h.messages}, nil
}

// historian makes messages of chunks, as the SDK does.
type historian struct {
	messages []*Message
	// calls has the tool parts that have not ended.
	calls map[string]*Part
	// seq is that of the update which is being added, and bytes is the size of messages.
	seq   int64
	bytes int
}

func (h *historian) addUser(m event.Receipt) {
	h.addMessage(m.ID, user)
	if len(m.Parts) == 0 {
		m.Parts = []event.Part{{Type: event.TextPart, Text: m.Text}}
	}
	for _, part := range m.Parts {
		switch {
		case part.Type != event.TextPart:
			h.addPart(&Part{Type: "data-file", Data: attachment{Name: part.Name, MediaType: part.MediaType, Digest: part.Digest}})
		case part.Text != "":
			h.addPart(&Part{Type: "text", Text: part.Text})
		default:
			h.addPart(&Part{Type: "data-notice", Data: saying{Text: "This message was taken back."}})
		}
	}
}

func (h *historian) addMessage(id, role string) {
	h.messages = append(h.messages, &Message{ID: id, Role: role, Parts: []*Part{}})
}

func (h *historian) addPart(part *Part) {
	m := h.messages[len(h.messages)-1]
	part.seq, m.Parts = h.seq, append(m.Parts, part)
	h.grow(part, len(part.Text)+len(part.Input)+len(jsonOf(part.Data)))
}

// grow counts bytes that a part has gained, and drops the oldest messages to make room.
func (h *historian) grow(part *Part, bytes int) {
	part.bytes += bytes
	for h.bytes += bytes; h.bytes > historyBytes && len(h.messages) > 1; h.messages = slices.Delete(h.messages, 0, 1) {
		for _, dropped := range h.messages[0].Parts {
			h.bytes -= dropped.bytes
		}
	}
}

func (h *historian) add(c Chunk) {
	call := h.calls[c.ToolCallID]
	switch c.Type {
	case "start":
		h.addMessage(c.MessageID, assistant)
	case "start-step":
		h.addPart(&Part{Type: "step-start"})
	case "text-delta", "reasoning-delta": // a history has no streamed text, so each is whole
		h.addPart(&Part{Type: c.ID, Text: c.Delta, State: "done"})
	case "tool-input-available":
		if call == nil {
			call = &Part{Type: "tool-" + c.ToolName, ToolCallID: c.ToolCallID, Input: c.Input}
			h.calls[c.ToolCallID] = call
			h.addPart(call)
		}
		call.State, call.Input, call.ProviderExecuted = "input-available", c.Input, *c.ProviderExecuted
	case "tool-approval-request":
		call.State, call.Approval = "approval-requested", &approval{ID: c.ApprovalID}
	case "tool-output-available", "tool-output-error", "tool-output-denied":
		call.State, call.Output, call.ErrorText = strings.TrimPrefix(c.Type, "tool-"), c.Output, c.ErrorText
		if call.Approval != nil {
			call.Approval.Approved = new(false) // of closed approvals, only a denied one is shown
		}
		delete(h.calls, c.ToolCallID)
		h.grow(call, len(c.Output)+len(c.ErrorText))
	default:
		if c.Data != nil {
			h.addPart(&Part{Type: c.Type, Data: c.Data})
		}
	}
}

// rewind drops what was added from a seq on.
func (h *historian) rewind(from int64) {
	h.messages = slices.DeleteFunc(h.messages, func(m *Message) bool {
		m.Parts = slices.DeleteFunc(m.Parts, func(part *Part) bool {
			if part.seq >= from {
				h.bytes -= part.bytes
			}
			return part.seq >= from
		})
		return len(m.Parts) == 0
	})
}
