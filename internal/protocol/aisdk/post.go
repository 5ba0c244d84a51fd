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
	req, first, err := c.locate(ctx, req)
	if err != nil {
		return Reply{}, err
	}
	users := req.users()
	sent, err := c.sendNew(ctx, req.Messages, users, first)
	if err != nil {
		return Reply{}, err
	}
	answered, err := c.answerOpen(ctx, req.Messages, users, sent.ID != "" && req.MessageID == "")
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
		old, err = c.regenerate(ctx, old, last)
	case req.MessageID == last.ID:
		old, err = c.edit(ctx, old, last)
	case old.Rewound:
		err = event.ErrInvalid.Errorf("message %q has been rewound, so its reply is gone; load the chat again", old.ID)
	}
	return replyTo(old), err
}

// locate returns a request whose messages have the ids that this log knows them by, and the index
// of the first new one among its user messages.
func (c Chat) locate(ctx context.Context, req Request) (_ Request, first int, _ error) {
	ids := req.userIDs()
	first, err := c.FirstNew(ctx, ids)
	// The usual request brings one message that has just been written, which no fork has copied.
	isJustWritten := first == len(ids)-1 && req.Messages[len(req.Messages)-1].isUser() && req.Trigger != regenerate && req.MessageID == ""
	if err != nil || first == len(ids) || isJustWritten {
		return req, first, err
	}
	copiedAs, err := c.CopiedEdits(ctx)
	if err != nil {
		return req, 0, err
	}
	req.Messages, req.MessageID = slices.Clone(req.Messages), copiedAs(req.MessageID)
	for i, m := range req.Messages {
		if m.isUser() {
			req.Messages[i].ID = copiedAs(m.ID)
		}
	}
	if renamed := req.userIDs(); !slices.Equal(renamed, ids) {
		first, err = c.FirstNew(ctx, renamed)
	}
	return req, first, err
}

// sendNew sends the user messages from first on, and returns the receipt of the last, if any.
func (c Chat) sendNew(ctx context.Context, posted, users []Message, first int) (event.Receipt, error) {
	if first == len(users) {
		return event.Receipt{}, nil
	}
	if err := protocol.CheckReplies(ctx, c.Page, posted, first, Message.isUser, Message.replyID); err != nil {
		return event.Receipt{}, err
	}
	if err := c.checkLastKnown(ctx, posted, users[:first]); err != nil {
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

// checkLastKnown refuses new messages that follow an edit which was never stored: the model would
// read them after the old words. An edit drops what is below it, so no reply follows such a one.
func (c Chat) checkLastKnown(ctx context.Context, posted, known []Message) error {
	if len(known) == 0 {
		return nil
	}
	last := known[len(known)-1]
	if i := slices.IndexFunc(posted, func(m Message) bool { return m.isUser() && m.ID == last.ID }); !posted[i+1].isUser() {
		return nil
	}
	old, err := c.Latest(ctx, last.ID)
	if err != nil {
		return err
	}
	if isEdit, err := c.isUnstoredEdit(ctx, old, last); err != nil || !isEdit {
		return err
	}
	return event.ErrIDConflict.Errorf("the edit of message %q was never stored, so the messages after it were not sent; make the edit again, or load the chat again", last.ID)
}

// answerRefusals are the errors that the same answer would get every time.
var answerRefusals = []error{event.ErrForbidden, event.ErrInvalidAnswer, event.ErrInvalid, event.ErrTooLarge}

// answerOpen stores the page's answers to open questions, and returns the last message that had
// one. An answer to a closed question changes nothing, and the reply shows what became of its call.
// A request that is for a new message passes over an answer that cannot be taken: the page was
// told so when it first posted that, and keeps posting it.
func (c Chat) answerOpen(ctx context.Context, messages, users []Message, isForMessage bool) (answered *Message, _ error) {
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
			if isForMessage && slices.ContainsFunc(answerRefusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
				continue
			}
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
		return c.Session.Dismiss(ctx, q.ID, c.Caller.Operator())
	}
	answer, err := part.answer(q.Kind)
	if err != nil {
		return err
	}
	answer.Sender, answer.Seen = c.Caller.Operator(), c.Seen(q, texts)
	return c.Session.Answer(ctx, q.ID, answer)
}
