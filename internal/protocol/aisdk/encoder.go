package aisdk

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
)

// Chunk is one event of a UI message stream. Its Type says which of the other fields it has.
type Chunk struct {
	Type         string `json:"type"`
	MessageID    string `json:"messageId,omitempty"`
	FinishReason string `json:"finishReason,omitempty"`
	ErrorText    string `json:"errorText,omitempty"`
	ID           string `json:"id,omitempty"`
	Delta        string `json:"delta,omitempty"`
	Data         any    `json:"data,omitempty"`

	ToolCallID       string          `json:"toolCallId,omitempty"`
	ToolName         string          `json:"toolName,omitempty"`
	Input            json.RawMessage `json:"input,omitempty"`
	Output           json.RawMessage `json:"output,omitempty"`
	ProviderExecuted *bool           `json:"providerExecuted,omitempty"`
	ApprovalID       string          `json:"approvalId,omitempty"`
}

// Failure returns the chunk that ends a stream with an error.
func Failure(words string) Chunk { return Chunk{Type: "error", ErrorText: words} }

func finish(reason string) Chunk { return Chunk{Type: "finish", FinishReason: reason} }

func endOf(turn *event.TurnView) Chunk {
	switch turn.Outcome {
	case event.Completed:
		return finish("stop")
	case event.Failed:
		return Failure(turn.Words)
	}
	return finish("other")
}

// saying is the data of a part that has another person's message, or a line from Steerway.
type saying struct {
	ID     string `json:"id,omitempty"`
	Sender string `json:"sender,omitempty"`
	Text   string `json:"text"`
}

// encoder turns updates into the chunks of one reply.
type encoder struct {
	session, id string
	send        func(Chunk)
	// started says that the start chunk has left, and inStep that the present step's has.
	started, inStep bool
	// skipUntil is the last question that the page has. It also has all text ahead of that.
	skipUntil string

	// writing is the kind of the part that is being streamed, if any. written has the present
	// step's text of each kind, and previous is the text of the step before.
	writing  event.DeltaKind
	written  map[event.DeltaKind]*strings.Builder
	previous string

	// calls has the reply's calls by their ids, and asked the questions that the page has.
	calls map[string]*toolPart
	asked map[string]bool
}

// toolPart is how far the page has been shown a call, or a subagent's question.
type toolPart struct {
	// input and approval are those of the call's approval. Its giver may see that input
	// without the scope inspect.
	input        json.RawMessage
	approval     string
	shown, ended bool
}

func newEncoder(session, id string, posted []*Part, send func(Chunk)) *encoder {
	e := &encoder{session: session, id: id, send: send, calls: map[string]*toolPart{}, asked: map[string]bool{}}
	e.resetStep()
	for _, part := range posted {
		if part.ToolCallID != "" {
			e.calls[part.ToolCallID] = &toolPart{shown: true, ended: part.hasResult()}
		}
		if id := part.question(); id != "" {
			e.asked[id], e.skipUntil, e.inStep = true, id, true
		}
	}
	return e
}

func (e *encoder) resetStep() {
	e.writing, e.written = "", map[event.DeltaKind]*strings.Builder{event.TextDelta: {}, event.ReasoningDelta: {}}
}

// start puts the reply on the page. It waits for the end of the commit that began the reply,
// since a later steer in that commit takes the reply over.
func (e *encoder) start() {
	if !e.started {
		e.started = true
		e.send(Chunk{Type: "start", MessageID: e.id})
	}
}

func (e *encoder) emit(c Chunk) {
	e.start()
	e.send(c)
}

func (e *encoder) emitInStep(c Chunk) {
	if !e.inStep {
		e.inStep = true
		e.emit(Chunk{Type: "start-step"})
	}
	e.emit(c)
}

// add encodes an update. If that ends the reply, it returns the last chunk, which it has not sent.
func (e *encoder) add(u event.Update) (last Chunk) {
	switch {
	case u.Call != nil:
		e.addCall(u.Call)
	case u.Question != nil:
		e.addQuestion(u.Question)
	case u.Session != nil:
		e.skipUntil = ""
		e.start()
		if len(u.Session.Questions) > 0 {
			e.ask(u.Session.Questions)
			return finish("tool-calls")
		}
	case u.Turn != nil && u.Turn.Change == event.ChangeEnded:
		e.endText()
		if u.Turn.Output != nil {
			e.emit(Chunk{Type: "data-output", Data: u.Turn.Output})
		}
		if u.Turn.Words != "" {
			e.emit(Chunk{Type: "data-notice", Data: saying{Text: u.Turn.Words}})
		}
		return endOf(u.Turn)
	case e.skipUntil != "":
	case u.Text != nil && e.written[u.Text.Kind] != nil:
		e.write(u.Text.Kind, u.Text.Text)
	case u.Reply != nil:
		e.endReply(u.Reply)
	case isFromPerson(u) && u.Message.Step > 1:
		e.emit(Chunk{Type: "data-message", Data: saying{ID: u.Message.ID, Sender: u.Message.Sender, Text: u.Message.Text}})
	}
	return Chunk{}
}

// isFromPerson reports whether an update delivers a message that a person wrote.
func isFromPerson(u event.Update) bool {
	return u.Message != nil && u.Message.Change == event.ChangeDelivered && u.Message.From == ""
}

// endStep ends the SDK's present step, so that the next part begins another.
func (e *encoder) endStep() {
	if e.inStep {
		e.inStep = false
		e.emit(Chunk{Type: "finish-step"})
	}
}

func (e *encoder) hasWritten() bool {
	return e.written[event.TextDelta].Len()+e.written[event.ReasoningDelta].Len() > 0
}

func (e *encoder) write(kind event.DeltaKind, text string) {
	if text == "" {
		return
	}
	if !e.hasWritten() {
		e.endStep()
	}
	if e.writing != kind {
		e.endText()
		e.writing = kind
		e.emitInStep(Chunk{Type: string(kind) + "-start", ID: string(kind)})
	}
	e.written[kind].WriteString(text)
	e.emit(Chunk{Type: string(kind) + "-delta", ID: string(kind), Delta: text})
}

func (e *encoder) endText() {
	if e.writing != "" {
		e.emit(Chunk{Type: string(e.writing) + "-end", ID: string(e.writing)})
		e.writing = ""
	}
}

// endReply brings what was streamed in line with what the log has of a step.
func (e *encoder) endReply(reply *event.ReplyView) {
	text := reply.Text
	if reply.Replaces > 0 {
		text = strings.TrimPrefix(text, e.previous[max(len(e.previous)-reply.Replaces, 0):])
	}
	streamed := e.written[event.TextDelta].String()
	// A reply that was cut may have streamed a little more than it kept. That stays, since
	// version 6 of the SDK fails on reset-step.
	stands := strings.HasPrefix(text, streamed) || reply.Cut != "" && strings.HasPrefix(streamed, text)
	if !stands {
		e.emit(Chunk{Type: "reset-step"})
		e.resetStep()
	}
	if !e.hasWritten() {
		e.endStep()
	}
	for _, whole := range []event.TextView{{Kind: event.ReasoningDelta, Text: reply.Reasoning}, {Kind: event.TextDelta, Text: text}} {
		if rest, follows := strings.CutPrefix(whole.Text, e.written[whole.Kind].String()); follows {
			e.write(whole.Kind, rest)
		}
	}
	e.endText()
	e.resetStep()
	if !reply.Lost {
		e.previous = reply.Text
	}
}

// addCall shows a call once it starts or ends. A page posts an approval only when every other
// call that it shows has ended, so those that wait behind one must stay hidden.
func (e *encoder) addCall(c *event.CallView) {
	if c.Change == event.ChangeProposed && e.calls[c.ID] == nil {
		e.calls[c.ID] = &toolPart{}
	}
	part := e.calls[c.ID]
	if part == nil || part.ended || c.Change != event.ChangeStarted && c.Change != event.ChangeEnded {
		return
	}
	if part.input == nil {
		part.input = c.Input
	}
	if !part.shown {
		e.show(c.ID, c.Tool, part.input, true)
	}
	switch {
	case c.Change != event.ChangeEnded:
	case c.Status == event.CallCompleted || c.Status == event.CallDeferred:
		e.end(c.ID, Chunk{Type: "tool-output-available", Output: jsonOf(c.Output)})
	case c.Status == event.CallDenied && part.approval != "":
		if !e.asked[part.approval] {
			e.emit(Chunk{Type: "tool-approval-request", ToolCallID: c.ID, ApprovalID: part.approval})
		}
		e.end(c.ID, Chunk{Type: "tool-output-denied"})
	default:
		e.end(c.ID, Chunk{Type: "tool-output-error", ErrorText: cmp.Or(strings.TrimSpace(c.Words+"\n"+c.Output), string(c.Status))})
	}
}

func (e *encoder) show(id, tool string, input json.RawMessage, byServer bool) {
	if e.calls[id] == nil {
		e.calls[id] = &toolPart{}
	}
	if e.calls[id].shown = true; len(input) == 0 {
		input = json.RawMessage("{}")
	}
	e.emitInStep(Chunk{Type: "tool-input-available", ToolCallID: id, ToolName: tool, Input: input, ProviderExecuted: &byServer})
}

// end gives a tool part its result. That is marked as the server's, so that the page does not
// take it for an answer which it has yet to post.
func (e *encoder) end(id string, result Chunk) {
	e.calls[id].ended = true
	if result.ToolCallID = id; result.Type != "tool-output-denied" {
		result.ProviderExecuted = new(true)
	}
	e.emit(result)
}

func (e *encoder) addQuestion(q *event.QuestionView) {
	if q.ID == e.skipUntil {
		e.skipUntil = ""
	}
	if part := e.calls[q.Call]; q.Session == e.session && part != nil && q.Kind == event.ApprovalQuestion {
		part.input, part.approval = q.Input, q.ID
	}
	switch part := e.calls[q.ID]; {
	case part == nil || part.ended || q.Resolution == "":
	case q.Answer != nil && q.Answer.Approve != nil && !*q.Answer.Approve:
		e.end(q.ID, Chunk{Type: "tool-output-denied"})
	default:
		e.end(q.ID, Chunk{Type: "tool-output-available", Output: jsonOf(q.Words)})
	}
}

// ask shows the open questions. A reply that is replayed shows none that has closed.
func (e *encoder) ask(questions []event.Question) {
	e.endText()
	isApproval := func(q event.Question) bool { return q.Kind == event.ApprovalQuestion }
	partOf := func(q event.Question) string {
		if q.Session == e.session {
			return q.Call
		}
		return q.ID
	}
	questions = slices.DeleteFunc(slices.Clone(questions), func(q event.Question) bool { return e.asked[q.ID] })
	for _, q := range questions {
		if !isApproval(q) {
			e.show(partOf(q), q.Tool, jsonOf(questionInput{QuestionID: q.ID, Kind: q.Kind, Text: q.Text, Schema: q.Schema}), false)
		}
	}
	// A call that still runs, such as the delegation to the subagent that asks, would keep the
	// page from posting an approval of the same step.
	onlyApprovals := len(questions) > 0 && !slices.ContainsFunc(questions, func(q event.Question) bool { return !isApproval(q) })
	for _, part := range e.calls {
		if onlyApprovals && part.shown && !part.ended {
			e.endStep()
		}
	}
	for _, q := range questions {
		if isApproval(q) {
			e.show(partOf(q), q.Tool, q.Input, true)
			e.emit(Chunk{Type: "tool-approval-request", ToolCallID: partOf(q), ApprovalID: q.ID})
		}
	}
}

func jsonOf(value any) json.RawMessage {
	text, _ := plainjson.Text(value) // only strings and what was read from JSON are given
	return json.RawMessage(text)
}
