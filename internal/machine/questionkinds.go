package machine

import (
	"slices"

	"github.com/steerway/steerway/event"
)

// QuestionKinds returns the given kinds in their usual spelling, or all kinds if none is given.
func QuestionKinds(given []event.QuestionKind) (kinds []event.QuestionKind, _ error) {
	all := []event.QuestionKind{event.ApprovalQuestion, event.TextQuestion, event.FormQuestion}
	for _, word := range given {
		if kind := Folded(word); slices.Contains(all, kind) {
			kinds = append(kinds, kind)
		} else if kind != "" {
			return nil, event.ErrInvalid.Errorf("%.40q is not a kind of question: use %s, %s or %s", string(word), all[0], all[1], all[2])
		}
	}
	if len(kinds) == 0 {
		return all, nil
	}
	return kinds, nil
}
