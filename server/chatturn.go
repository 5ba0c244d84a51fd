package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/words"
)

// A chat message has no id, so an error after it is stored would invite a second.
const chatUnfinished = "The message is stored, and its turn has not ended. There is no need to send it again."

func chat(x *exchange, req chatRequest) error {
	if err := checkNotBlank("message", req.Message); err != nil {
		return err
	}
	id := cmp.Or(req.Session, x.caller.Prefix+"chat-"+strings.ToLower(rand.Text()))
	if err := x.reach(x.server.rt.Session(id)); err != nil {
		return err
	}
	waiting, release := x.untilDrained()
	defer release()
	respond := chatMessage
	if req.Resume {
		respond = chatAnswer
	}
	response, err := respond(waiting, x, req.Message)
	return x.ok(chatResponse{Response: response, Session: id}, err)
}

func chatMessage(waiting context.Context, x *exchange, text string) (string, error) {
	if err := x.caller.need("a message", event.ScopeSend); err != nil {
		return "", err
	}
	receipt, err := x.session.Send(x.ctx, event.Message{Text: text, Sender: x.caller.Name})
	if err != nil {
		return "", err
	}
	receipt, err = x.session.Wait(waiting, receipt.ID, event.UntilDone)
	switch {
	case waiting.Err() != nil:
		return chatUnfinished, nil
	case err != nil:
		return "", err
	case receipt.State == event.MessageRejected:
		return words.Rejection(receipt.Reason), nil
	case receipt.State == event.MessageCancelled:
		return "The message was withdrawn before the model saw it.", nil
	case receipt.Held:
		return "The message is held, as happens when the turn before it is stopped or fails. It runs once the session is resumed.", nil
	}
	return chatOutcome(x, receipt.Turn)
}

func chatAnswer(waiting context.Context, x *exchange, text string) (string, error) {
	if err := x.caller.need("hitl_resume", event.ScopeAnswer, event.ScopeApprove); err != nil {
		return "", err
	}
	session, err := chatSession(x)
	if err != nil {
		return "", err
	}
	if len(session.Questions) == 0 {
		return "", event.ErrQuestionClosed.Errorf("no question is open, so nothing was stored; leave out hitl_resume to send a message")
	}
	q := session.Questions[0]
	if err := x.caller.need("this "+string(q.Kind), words.ScopeFor(q.Kind)); err != nil {
		return "", err
	}
	answer, err := words.AnswerIn(q.Kind, text)
	if err != nil {
		return "", err
	}
	answer.Sender = x.caller.Name
	// The operator has seen every steer, if the token can read them. Only an answer in
	// the session that asks also covers the steers that were sent to a subagent.
	asker := x.server.rt.Session(q.Session)
	if q.Kind == event.ApprovalQuestion && x.caller.has(event.ScopeRead) {
		now, err := asker.Info(x.ctx)
		if err != nil {
			return "", err
		}
		answer.Seen = now.Seq
	}
	if err := asker.Answer(x.ctx, q.ID, answer); err != nil {
		return "", err
	}
	err = awaitRest(waiting, x, session.Turn)
	if waiting.Err() != nil {
		return chatUnfinished, nil
	} else if err != nil {
		return "", err
	}
	return chatOutcome(x, session.Turn)
}

// awaitRest waits until a turn has ended or needs a person, as the wait for a message
// does. Any that the turn has read will do.
func awaitRest(ctx context.Context, x *exchange, turn int) error {
	for query := (event.TranscriptQuery{}); ; {
		page, err := x.session.Transcript(ctx, query)
		for _, entry := range slices.Backward(page.Entries) {
			if entry.Turn == turn && entry.Role == event.UserRole {
				_, err := x.session.Wait(ctx, entry.Message, event.UntilDone)
				return err
			}
		}
		if query.Before = page.Next; err != nil || page.Next == 0 {
			return err
		}
	}
}

// chatOutcome words how a turn ended, or else what it waits for. The turn is 0
// for a message that is still pending.
func chatOutcome(x *exchange, number int) (string, error) {
	if number != 0 {
		turn, err := x.session.Turn(x.ctx, number)
		if err == nil {
			turn, err = visible(x, turn)
		}
		if err != nil {
			return "", err
		}
		if !x.caller.has(event.ScopeRead) {
			turn.Text = ""
		}
		switch turn.Outcome {
		case "":
		case event.Completed:
			return turn.Text, nil
		default:
			return strings.TrimSpace(turn.Text + "\n\n" + words.Ending(turn.Outcome, turn.Reason)), nil
		}
	}
	session, err := x.session.Info(x.ctx)
	switch {
	case err != nil:
		return "", err
	case len(session.Questions) > 0:
		return words.Prompt(x.reader().Question(session.Questions[0])), nil
	case session.Status == event.Paused:
		return "The session is paused. It goes on once it is resumed.", nil
	}
	return chatUnfinished, nil
}
