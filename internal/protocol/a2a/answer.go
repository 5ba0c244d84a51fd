package a2a

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// answer resolves the question that m names, or else the task's oldest open one.
// It reports false if m is not meant as an answer.
func (h handler) answer(ctx context.Context, t *task, m *a2a.Message) (bool, error) {
	// An answer records the message that gave it, so that a repeat of that message
	// cannot answer the next question too.
	ref := fmt.Sprintf("a2a:%x", sha256.Sum256([]byte(m.ID)))
	if first := t.find(func(q *event.QuestionView) bool {
		return q.Answer != nil && (q.Answer.Sender == h.Caller.Name || q.Answer.Sender == h.steerer()) && q.Answer.Ref == ref
	}); first != nil {
		return true, h.checkRepeat(ctx, t, first, m)
	}
	q := t.asking()
	name, named := m.Metadata["question"]
	if named {
		id, _ := name.(string)
		if q = t.question(id); q == nil {
			return false, event.ErrInvalid.Errorf("metadata.question names no question of this task; use the id from its status message")
		}
	}
	if q == nil {
		return false, nil
	}
	answer, err := readAnswer(q.Kind, m.Parts)
	if errors.Is(err, protocol.ErrNoVerdict) && !named {
		return false, nil
	}
	if err := h.Caller.NeedForQuestion(q.Kind); err != nil {
		return false, err
	}
	if err != nil {
		return false, err
	}
	if answer.Sender, answer.Ref = h.Caller.Name, ref; answer.Approve != nil && *answer.Approve {
		// The client may still show the question that expired, and its user means that one.
		if !named && t.find(func(q *event.QuestionView) bool { return q.Resolution == event.Expired }) != nil {
			return false, event.ErrInvalidAnswer.Errorf("an earlier question of this task has expired, so an approval must name its question in metadata.question. Nothing was stored; get the task to see the open one")
		}
		answer.Sender = h.steerer()
	}
	return true, h.Runtime.Session(t.Session).Answer(ctx, q.ID, answer)
}

// checkRepeat refuses m unless it says what the message with its id did, which closed q.
func (h handler) checkRepeat(ctx context.Context, t *task, q *event.QuestionView, m *a2a.Message) error {
	if err := h.Caller.NeedForQuestion(q.Kind); err != nil {
		return err
	}
	again, err := readAnswer(q.Kind, m.Parts)
	if err == nil {
		err = h.Runtime.Session(t.Session).Answer(ctx, q.ID, again) // for a closed question, it only compares
	}
	if errors.Is(err, event.ErrInvalidAnswer) || errors.Is(err, event.ErrAlreadyAnswered) {
		return event.ErrIDConflict.Errorf("the id %.140q was first sent with an answer that differs from this message; use a new id for a new message", m.ID)
	}
	return err
}

func readAnswer(kind event.QuestionKind, parts a2a.ContentParts) (event.Answer, error) {
	// Words beside a verdict may qualify it, so it stands alone.
	if fields, _ := parts[0].Data().(map[string]any); kind == event.ApprovalQuestion && len(parts) == 1 && fields["approve"] != nil {
		return readVerdict(fields)
	}
	var texts []string
	for _, part := range parts {
		read, _ := readPart(part)
		switch {
		case read.Type == event.TextPart:
			texts = append(texts, read.Text)
		case kind == event.ApprovalQuestion:
			return event.Answer{}, protocol.ErrNoVerdict
		default:
			return event.Answer{}, event.ErrInvalidAnswer.Errorf("an answer cannot hold a file; send text or data. The question is still open")
		}
	}
	return protocol.ReadAnswer(kind, strings.Join(texts, "\n\n"))
}

func readVerdict(fields map[string]any) (event.Answer, error) {
	approve, isVerdict := fields["approve"].(bool)
	reason, hasReason := fields["reason"].(string)
	if isVerdict && (len(fields) == 1 || len(fields) == 2 && hasReason) {
		return event.Answer{Approve: &approve, Reason: reason}, nil
	}
	return event.Answer{}, event.ErrInvalidAnswer.Errorf(`a verdict is {"approve": true} or {"approve": false}, with at most a reason. The question is still open`)
}
