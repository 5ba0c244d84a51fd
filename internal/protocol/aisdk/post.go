package aisdk

import (
	"context"
	"errors"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// Chat is a session as one caller's page reaches it.
type Chat struct{ protocol.Page }

// Post stores the messages and answers that are new in a request, or carries out its rewind.
// It returns the reply that the request is to carry.
func (c Chat) Post(ctx context.Context, req Request) (Reply, error) {
	users := slices.DeleteFunc(slices.Clone(req.Messages), func(m Message) bool { return m.Role != user })
	sent, err := c.sendNew(ctx, users)
	if err != nil {
		return Reply{}, err
	}
	answered, err := c.answerOpen(ctx, req.Messages, users)
	if err != nil {
		return Reply{}, err
	}
	last := req.Messages[len(req.Messages)-1]
	named := slices.IndexFunc(req.Messages, func(m Message) bool { return m.ID == req.MessageID && m.Role == assistant })
	switch {
	case named >= 0 && req.MessageID != "":
		return continuation(req.Messages[named]), nil
	case sent.ID != "":
		return replyTo(sent), nil
	case req.Trigger == regenerate && last.Role != user:
		return Reply{}, event.ErrInvalid.Errorf("that reply follows no message of its own, so it cannot be regenerated; regenerate the one before it")
	case req.Trigger != regenerate && answered != nil:
		return continuation(*answered), nil
	case last.Role != user:
		return continuation(last), nil
	}
	old, err := c.Latest(ctx, last.ID)
	switch {
	case err != nil:
	case req.Trigger == regenerate:
		old, err = c.regenerate(ctx, old)
	case req.MessageID == last.ID:
		old, err = c.edit(ctx, old, last)
	case old.Rewound:
		err = event.ErrInvalid.Errorf("message %q has been rewound, so its reply is gone; load the chat again", old.ID)
	}
	return replyTo(old), err
}

// sendNew sends the user messages that the log lacks, and returns the receipt of the last, if any.
func (c Chat) sendNew(ctx context.Context, users []Message) (event.Receipt, error) {
	ids := make([]string, len(users))
	for i, m := range users {
		ids[i] = m.ID
	}
	first, err := c.FirstNew(ctx, ids)
	if err != nil || first == len(users) {
		return event.Receipt{}, err
	}
	var messages []event.Message
	for i := first; i < len(users); i++ {
		// As in Steer, only the last message's fault refuses the request.
		if m, err := users[i].content(); err == nil {
			messages = append(messages, m)
		} else if i == len(users)-1 {
			return event.Receipt{}, err
		}
	}
	return c.Steer(ctx, messages)
}

// answerOpen stores the page's answers to open questions, and returns the last message that had
// one. An answer to a closed question changes nothing, and the reply shows what became of its call.
func (c Chat) answerOpen(ctx context.Context, messages, users []Message) (answered *Message, _ error) {
	state, err := c.State(ctx)
	if err != nil || len(state.Questions) == 0 {
		return nil, err
	}
	texts := map[string]string{}
	for _, m := range users {
		texts[m.ID] = m.text()
	}
	for _, m := range messages {
		for _, part := range m.Parts {
			if m.Role != assistant || !part.isAnswered() {
				continue
			}
			id := part.question()
			i := slices.IndexFunc(state.Questions, func(q event.Question) bool { return q.ID == id })
			if i < 0 {
				continue
			}
			err := c.answer(ctx, state.Questions[i], part, texts)
			if err != nil && !errors.Is(err, event.ErrAlreadyAnswered) && !errors.Is(err, event.ErrQuestionClosed) {
				return nil, err
			}
			answered = &m
		}
	}
	return answered, nil
}

func (c Chat) answer(ctx context.Context, q event.Question, part *Part, texts map[string]string) error {
	if err := c.Caller.NeedForQuestion(q.Kind); err != nil {
		return err
	}
	if part.State == "output-error" {
		return c.Session.Dismiss(ctx, q.ID, c.Caller.Name)
	}
	answer, err := part.answer(q.Kind)
	if err != nil {
		return err
	}
	answer.Sender, answer.Seen = c.Caller.Name, c.Seen(q, texts)
	return c.Session.Answer(ctx, q.ID, answer)
}

// regenerate has a message answered again. It takes the message from the log, since a page
// that has loaded its history does not have the files.
func (c Chat) regenerate(ctx context.Context, old event.Receipt) (event.Receipt, error) {
	if old.State == event.MessagePending {
		return old, nil
	}
	shown := c.Caller.Reader(c.Session.ID()).Receipt(old)
	if shown.Redacted {
		return old, event.ErrInvalid.Errorf("message %q is redacted, so it cannot be sent again; edit it", old.ID)
	}
	m := event.Message{Parts: slices.Clone(shown.Parts)}
	if len(m.Parts) == 0 {
		m.Text = shown.Text
	}
	for i, part := range m.Parts {
		if part.Digest != "" {
			stored, err := c.Session.Image(ctx, part.Digest)
			if err != nil {
				return old, err
			}
			m.Parts[i] = event.Part{Type: part.Type, Name: part.Name, MediaType: part.MediaType, Data: stored.Data}
		}
	}
	return c.replace(ctx, old, m)
}

// edit gives a message new content. The SDK also names the last message when it only tries a
// request again, so unchanged text in the latest turn is no edit, and runs nothing twice.
func (c Chat) edit(ctx context.Context, old event.Receipt, posted Message) (event.Receipt, error) {
	m, err := posted.content()
	if err != nil {
		return old, err
	}
	state, err := c.State(ctx)
	text := posted.text()
	isSame := text == old.Text && len(m.Parts) == max(len(old.Parts), 1)
	switch {
	case err != nil || isSame && !old.Rewound && (old.State == event.MessagePending || old.Turn > 0 && old.Turn == state.Turn):
		return old, err
	case old.State != event.MessagePending:
		return c.replace(ctx, old, m)
	}
	if err := c.needForOwn(old); err != nil {
		return old, err
	}
	return c.Session.Edit(ctx, old.ID, event.Edit{Text: &text, Sender: c.Caller.Operator()})
}

// replace takes the conversation back to before a message, and sends m in its place.
func (c Chat) replace(ctx context.Context, old event.Receipt, m event.Message) (event.Receipt, error) {
	m.ID, m.Sender = protocol.NextID(old.ID), c.Caller.Operator()
	if old.State == event.MessageCancelled || old.State == event.MessageRejected {
		return c.Steer(ctx, []event.Message{m})
	}
	if err := c.needForOwn(old); err != nil {
		return old, err
	}
	rewind := event.Rewind{Before: old.ID, Message: &m}
	if !c.Caller.Has(event.ScopeControl) {
		rewind.OnlyOf = c.Caller.Name
	}
	report, err := c.Session.Rewind(ctx, rewind)
	if err != nil {
		return old, err
	}
	return *report.Message, nil
}

// needForOwn refuses a caller who may not put other words in the place of a message.
func (c Chat) needForOwn(m event.Receipt) error {
	if m.Mode == event.Notify {
		return event.ErrInvalid.Errorf("message %q is a notify, and no user's message", m.ID)
	}
	if err := c.Caller.Need("editing or regenerating", event.ScopeSend); err != nil {
		return err
	}
	return c.Caller.NeedForMessage(m, event.ScopeControl)
}
