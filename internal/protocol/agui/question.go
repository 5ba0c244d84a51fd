package agui

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
	"github.com/steerway/steerway/internal/view"
)

const (
	approvalSchema = `{"type":"object","properties":{"approved":{"type":"boolean"},"reason":{"type":"string"}},"required":["approved"]}`
	textSchema     = `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`
)

func (r *Run) mayResolve(q event.Question) bool { return r.page.Caller.Has(view.ScopeFor(q.Kind)) }

// waitsOut reports whether the request leaves a question to someone else. The stock client posts
// nothing until resume covers every interrupt, so a caller who may not resolve one cancels it.
func (r *Run) waitsOut(q event.Question) bool {
	return !r.mayResolve(q) && slices.ContainsFunc(r.request.Resume, func(entry Resume) bool {
		return entry.Interrupt == q.ID && protocol.IsWord(entry.Status, "cancelled")
	})
}

// interrupts returns the open questions, or none if the request waits out all of them.
func (r *Run) interrupts(questions []event.Question) (interrupts []object) {
	if !slices.ContainsFunc(questions, func(q event.Question) bool { return !r.waitsOut(q) }) {
		return nil
	}
	for _, q := range questions {
		about := object{"kind": q.Kind, "tool": q.Tool, "answerable": r.mayResolve(q)}
		interrupt := object{"id": q.ID, "reason": "input_required", "metadata": about}
		// The page has not been shown a subagent's calls.
		isOwn := q.Session == r.page.Session.ID()
		if isOwn {
			interrupt["toolCallId"] = q.Call
		}
		switch q.Kind {
		case event.ApprovalQuestion:
			interrupt["reason"], interrupt["responseSchema"], about["input"] = "confirmation", json.RawMessage(approvalSchema), q.Input
			if isOwn {
				interrupt["reason"] = "tool_call"
			}
		case event.FormQuestion:
			interrupt["responseSchema"] = q.Schema
		case event.TextQuestion:
			interrupt["responseSchema"] = json.RawMessage(textSchema)
		}
		if !r.mayResolve(q) {
			delete(interrupt, "responseSchema")
			delete(about, "input")
		}
		if q.Text != "" {
			interrupt["message"] = q.Text
		}
		if !q.Expires.IsZero() {
			interrupt["expiresAt"] = q.Expires.UTC().Format(time.RFC3339)
		}
		interrupts = append(interrupts, interrupt)
	}
	return interrupts
}

// resolution closes an open question. It dismisses it if answer is nil.
type resolution struct {
	question string
	answer   *event.Answer
}

// resolutions reads the entries of resume that name an open question. The client repeats the
// others until a run has finished, and they may have been answered elsewhere.
func (r *Run) resolutions(open []event.Question) (all []resolution, _ error) {
	for _, entry := range r.request.Resume {
		i := slices.IndexFunc(open, func(q event.Question) bool { return q.ID == entry.Interrupt })
		if i < 0 || r.waitsOut(open[i]) {
			continue
		}
		q := open[i]
		if err := r.page.Caller.NeedForQuestion(q.Kind); err != nil {
			return nil, err
		}
		switch {
		case protocol.IsWord(entry.Status, "cancelled"):
			all = append(all, resolution{question: q.ID})
		case protocol.IsWord(entry.Status, "resolved"):
			answer, err := readAnswer(q.Kind, entry.Payload)
			if err != nil {
				return nil, err
			}
			if answer.Sender = r.page.Caller.Operator(); q.Kind == event.ApprovalQuestion {
				answer.Seen = r.page.Seen(q, r.posted)
			}
			all = append(all, resolution{q.ID, &answer})
		default:
			return nil, event.ErrInvalid.Errorf(`the status of a resume entry must be "resolved" or "cancelled", not %.100q`, entry.Status)
		}
	}
	return all, nil
}

func readAnswer(kind event.QuestionKind, raw json.RawMessage) (event.Answer, error) {
	refuse := func(want string) (event.Answer, error) {
		return event.Answer{}, event.ErrInvalidAnswer.Errorf("the payload must be %s. The question is still open", want)
	}
	payload := gjson.ParseBytes(raw)
	switch approved, text := payload.Get("approved"), payload.Get("text"); {
	case kind == event.FormQuestion && payload.IsObject():
		return event.Answer{Values: raw}, nil
	case kind == event.FormQuestion:
		return refuse("an object with the form's values")
	case kind == event.TextQuestion && text.Type == gjson.String:
		return event.Answer{Text: text.Str}, nil
	case kind == event.TextQuestion:
		return refuse(`{"text": "…"}`)
	case !approved.IsBool():
		return refuse(`{"approved": true} or {"approved": false}, with an optional reason`)
	case approved.Bool() && payload.Get("editedArgs").Type != gjson.Null:
		// Ignored, it would let the call run with the very input that the person corrected.
		return refuse("without editedArgs, since a call runs only as it was proposed: deny it with a reason instead")
	default:
		return event.Answer{Approve: new(approved.Bool()), Reason: payload.Get("reason").Str}, nil
	}
}

func (r *Run) resolve(ctx context.Context, res resolution) (err error) {
	if res.answer == nil {
		err = r.page.Session.Dismiss(ctx, res.question, r.page.Caller.Operator())
	} else {
		err = r.page.Session.Answer(ctx, res.question, *res.answer)
	}
	if errors.Is(err, event.ErrAlreadyAnswered) || errors.Is(err, event.ErrQuestionClosed) {
		return nil
	}
	return err
}
