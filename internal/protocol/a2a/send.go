package a2a

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"mime"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
	"github.com/steerway/steerway/internal/protocol"
)

func (h handler) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	config := cmp.Or(req.Config, &a2a.SendMessageConfig{})
	t, err := h.send(ctx, req.Message, config)
	if err != nil {
		return nil, h.refusal(err)
	}
	if !config.ReturnImmediately {
		if err := h.watch(t, func(a2a.Event) bool { return true }); err != nil {
			return nil, h.refusal(err)
		}
	}
	return h.show(t, config.HistoryLength), nil
}

func (h handler) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	config := cmp.Or(req.Config, &a2a.SendMessageConfig{})
	return h.stream(config.HistoryLength, func() (*task, error) { return h.send(ctx, req.Message, config) })
}

// send stores a message, and returns its task as it is afterwards.
func (h handler) send(ctx context.Context, m *a2a.Message, config *a2a.SendMessageConfig) (*task, error) {
	switch {
	case m == nil || m.ID == "" || len(m.Parts) == 0 || slices.Contains(m.Parts, nil):
		return nil, event.ErrInvalid.Errorf("give a message with a messageId and at least one part")
	case m.Role != a2a.MessageRoleUser:
		return nil, event.ErrInvalid.Errorf("a message's role must be ROLE_USER, or user in A2A 0.3")
	case config.PushConfig != nil:
		return nil, errNoPush()
	}
	if err := checkHistoryLength(config.HistoryLength); err != nil {
		return nil, err
	}
	if err := restore(m, h.Body); err != nil {
		return nil, err
	}
	switch {
	case m.TaskID != "":
	case m.Metadata["hitl_resume"] == true:
		return h.resume(ctx, m)
	case consoleID.MatchString(m.ID):
		return h.sendFromConsole(ctx, m)
	default:
		return h.begin(ctx, m)
	}
	if err := h.Caller.Need("a message to a task", event.ScopeSend, event.ScopeAnswer, event.ScopeApprove, event.ScopeControl); err != nil {
		return nil, err
	}
	t, err := h.load(ctx, m.TaskID)
	if err != nil {
		return nil, err
	}
	if m.ContextID != "" && m.ContextID != t.Session {
		return nil, event.ErrInvalid.Errorf("task %q is not in the context %.200q; leave contextId out, or give the task's", m.TaskID, m.ContextID)
	}
	if err := h.tell(ctx, t, m); err != nil {
		return nil, err
	}
	return h.load(ctx, m.TaskID)
}

// begin makes a message a task of its own.
func (h handler) begin(ctx context.Context, m *a2a.Message) (*task, error) {
	session := m.ContextID
	if session == "" {
		// Derived, so that a repeat of the message finds the same session.
		hash := sha256.Sum256([]byte(h.Caller.Name + "\n" + m.ID))
		session = fmt.Sprintf("%sa2a-%x", h.Caller.Prefix, hash[:12])
	}
	if !h.Caller.Reaches(session) {
		return nil, event.ErrInvalid.Errorf("this token reaches only contexts whose id begins with %q; give such a contextId, or none", h.Caller.Prefix)
	}
	if err := h.store(ctx, session, m, event.Message{Mode: event.Followup, Sender: h.Caller.Name}); err != nil {
		return nil, err
	}
	t, err := h.load(ctx, taskID(session, m.ID))
	if err != nil {
		return nil, err
	}
	return t, h.needForTask(t, event.ScopeRead)
}

// tell gives a message to a task: as an answer if it is one, or else as a steer.
func (h handler) tell(ctx context.Context, t *task, m *a2a.Message) error {
	session := h.Runtime.Session(t.Session)
	// A repeated steer must not answer a question that has opened since.
	if _, err := session.Receipt(ctx, m.ID); err == nil {
		return h.steer(ctx, t, m, t.Turn)
	} else if !errors.Is(err, event.ErrNotFound) {
		return err
	}
	if answered, err := h.answer(ctx, t, m); answered || err != nil {
		return err
	}
	switch {
	case t.ended != "":
		return errEnded()
	case t.Turn != 0:
		return h.steer(ctx, t, m, t.Turn)
	case t.Held && len(m.Parts) == 1 && protocol.IsWord(m.Parts[0].Text(), resumeWord):
		if err := h.needForTask(t, event.ScopeControl); err != nil {
			return err
		}
		_, err := session.Edit(ctx, t.ID, event.Edit{Held: new(false)})
		return err
	case t.Held:
		return a2a.NewError(a2a.ErrUnsupportedOperation, heldNotice+" This message was not stored.")
	}
	turn, err := h.turnFor(ctx, t)
	if err != nil {
		return err
	}
	return h.steer(ctx, t, m, turn)
}

// turnFor returns the turn that is about to take a submitted task, or just has.
func (h handler) turnFor(ctx context.Context, t *task) (int, error) {
	session := h.Runtime.Session(t.Session)
	now, err := session.Info(ctx)
	if err != nil {
		return 0, err
	}
	if i := slices.IndexFunc(now.Inbox, func(m event.Receipt) bool { return m.ID == t.ID }); i >= 0 {
		if on := now.Inbox[i].WaitingOn; on == event.OnWorker || on == event.OnModel {
			return now.Turn, nil
		}
		return 0, a2a.NewError(a2a.ErrUnsupportedOperation, "the task has not begun, so it cannot be steered and this message was not stored; send it once the task is working, or cancel the task and send a new one")
	}
	receipt, err := session.Receipt(ctx, t.ID)
	if err == nil && receipt.Turn == 0 {
		err = errEnded()
	}
	return receipt.Turn, err
}

func (h handler) steer(ctx context.Context, t *task, m *a2a.Message, turn int) error {
	return h.steerAs(ctx, h.steerer(), t, m, turn)
}

func (h handler) steerAs(ctx context.Context, sender string, t *task, m *a2a.Message, turn int) error {
	err := h.store(ctx, t.Session, m, event.Message{Mode: event.Steer, Sender: sender, Turn: turn, Create: new(false)})
	if errors.Is(err, event.ErrTurnMismatch) {
		return errEnded()
	}
	return err
}

func errEnded() error {
	return a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended, and this message was not stored; send it with the contextId and no taskId to begin another")
}

// store sends what m says, in the way that as does.
func (h handler) store(ctx context.Context, session string, m *a2a.Message, as event.Message) error {
	if err := h.Caller.Need("sending a message", event.ScopeSend); err != nil {
		return err
	}
	as.ID, as.Creator = m.ID, h.Caller.Tenant
	for i, part := range m.Parts {
		read, ok := readPart(part)
		if !ok {
			return a2a.NewError(a2a.ErrUnsupportedContentType, fmt.Sprintf(
				"parts[%d] cannot be read: send text, data, or the bytes of a file whose media type is one of %s; a URL is never fetched", i, strings.Join(rawTypes, ", ")))
		}
		as.Parts = append(as.Parts, read)
	}
	_, err := h.Runtime.Session(session).Send(ctx, as)
	return err
}

// rawTypes are the media types of the files that a message may have.
var rawTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp", event.PDF, "text/plain", "text/markdown", "text/csv", "application/json"}

func readPart(part *a2a.Part) (_ event.Part, ok bool) {
	switch content := part.Content.(type) {
	case a2a.Text:
		return event.Part{Type: event.TextPart, Text: string(content)}, true
	case a2a.Data:
		return event.Part{Type: event.TextPart, Text: jsonText(content.Value)}, true
	case a2a.Raw:
		mediaType, _, _ := mime.ParseMediaType(part.MediaType) // it is empty if it cannot be read
		read := event.PartOf(mediaType, content, "")
		if read.Type == event.FilePart {
			read.Name = part.Filename
		}
		return read, slices.Contains(rawTypes, mediaType)
	}
	return event.Part{}, false
}

func jsonText(value any) string {
	text, _ := plainjson.Text(value) // it was read from JSON
	return text
}
