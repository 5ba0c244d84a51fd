// Package words puts questions, answers and endings in plain text, for the protocols
// that have nothing else: A2A and the chat routes.
package words

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
)

// NotShown stands for the words of a message that the reader may not see, as when they
// were withdrawn or redacted.
const NotShown = "(words not shown)"

// ErrNoVerdict refuses an answer to an approval.
var ErrNoVerdict = event.ErrInvalidAnswer.Errorf(`this is an approval: answer it with "approved" or "denied", and nothing else. The question is still open`)

// ScopeFor returns the scope that shows and resolves a kind of question.
func ScopeFor(kind event.QuestionKind) event.Scope {
	if kind == event.TextQuestion || kind == event.FormQuestion {
		return event.ScopeAnswer
	}
	return event.ScopeApprove
}

// Prompt asks a question, of which the caller may have been shown only a part.
func Prompt(q event.Question) string {
	switch {
	case q.Text == "" && q.Input == nil && q.Schema == nil:
		return fmt.Sprintf("The agent waits for a person. Seeing and resolving its %s needs the scope %s.", q.Kind, ScopeFor(q.Kind))
	case q.Kind == event.ApprovalQuestion:
		return strings.TrimSpace(fmt.Sprintf("%s\nMay %s run with this input?\n%s\nAnswer \"approved\" or \"denied\".", q.Text, q.Tool, q.Input))
	case q.Kind == event.FormQuestion:
		return strings.TrimSpace(fmt.Sprintf("%s\nAnswer with a JSON object that fits this schema:\n%s", q.Text, q.Schema))
	}
	return q.Text
}

// AnswerIn reads text as the answer to a kind of question.
func AnswerIn(kind event.QuestionKind, text string) (event.Answer, error) {
	switch {
	case kind == event.TextQuestion:
		return event.Answer{Text: text}, nil
	case kind == event.FormQuestion:
		values := json.RawMessage(strings.TrimPrefix(text, "\uFEFF"))
		if json.Unmarshal(values, new(map[string]json.RawMessage)) != nil {
			return event.Answer{}, event.ErrInvalidAnswer.Errorf("this is a form: answer it with a JSON object, and nothing else. The question is still open")
		}
		return event.Answer{Values: values}, nil
	case Is(text, "approved"):
		return event.Answer{Approve: new(true)}, nil
	case Is(text, "denied"):
		return event.Answer{Approve: new(false)}, nil
	}
	return event.Answer{}, ErrNoVerdict
}

// Is reports whether text is word, however it was typed.
func Is(text, word string) bool { return strings.EqualFold(strings.TrimSpace(text), word) }

// Ending says how a turn ended. It is empty for one that completed.
func Ending(outcome event.Outcome, reason string) string {
	switch outcome {
	case event.Completed:
		return ""
	case event.Interrupted:
		return "The turn was stopped."
	case event.Blocked:
		return "A hook rejected a message, so the turn ended."
	case event.MaxTokens:
		return "The reply reached the limit on output."
	case event.MaxSteps:
		return "The turn reached the limit on steps."
	}
	return "The turn failed: " + reason
}

// Rejection says that a hook refused a message.
func Rejection(reason string) string { return "The message was rejected: " + reason }
