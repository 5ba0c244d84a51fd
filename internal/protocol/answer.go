package protocol

import (
	"encoding/json"
	"strings"

	"github.com/steerway/steerway/event"
)

// ErrNoVerdict refuses text that neither approves nor denies an approval.
var ErrNoVerdict = event.ErrInvalidAnswer.Errorf(`this is an approval: answer it with "approved" or "denied", and nothing else. The question is still open`)

// ReadAnswer reads text as the answer to a kind of question.
func ReadAnswer(kind event.QuestionKind, text string) (event.Answer, error) {
	switch {
	case kind == event.TextQuestion:
		return event.Answer{Text: text}, nil
	case kind == event.FormQuestion:
		values := json.RawMessage(strings.TrimPrefix(text, "\uFEFF"))
		if json.Unmarshal(values, new(map[string]json.RawMessage)) != nil {
			return event.Answer{}, event.ErrInvalidAnswer.Errorf("this is a form: answer it with a JSON object, and nothing else. The question is still open")
		}
		return event.Answer{Values: values}, nil
	case IsWord(text, "approved"):
		return event.Answer{Approve: new(true)}, nil
	case IsWord(text, "denied"):
		return event.Answer{Approve: new(false)}, nil
	}
	return event.Answer{}, ErrNoVerdict
}

// IsWord reports whether text is word, however it was typed.
func IsWord(text, word string) bool { return strings.EqualFold(strings.TrimSpace(text), word) }
