package acp

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// dismissal is the reply that closes a question without an answer. The editor
// has no prompt open then, and so nothing to cancel.
const dismissal = "dismiss"

// askInThread puts one question at a time to an editor that has no dialog for
// it, and ends the open prompts so that the person can type.
func (s *session) askInThread() {
	next := slices.IndexFunc(s.questions, func(q *question) bool { return q.inThread })
	if next < 0 || s.shownQuestion() != nil {
		return
	}
	q := s.questions[next]
	q.shown = true
	words, how := []string{q.Text}, "Your next message is the answer."
	if q.Kind == event.FormQuestion {
		how = "Your next message fills in this form: write `name: value` for each field, one to a line."
		for _, field := range render.Fields(q.Schema) {
			words = append(words, "- "+field.String())
		}
	}
	s.thread.say(sdk.MessageId("question/"+q.ID), strings.Join(words, "\n"))
	s.thread.note("%s To give none, send `%s`.", how, dismissal)
	s.respondToAll(sdk.StopReasonEndTurn)
}

func (s *session) shownQuestion() *question {
	if i := slices.IndexFunc(s.questions, func(q *question) bool { return q.shown }); i >= 0 {
		return s.questions[i]
	}
	return nil
}

func (s *session) reply(p *prompt, q event.Question, parts []event.Part) {
	answer, err := answerTo(q, parts)
	if err == nil {
		err = s.resolve(q.ID, answer)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case errors.Is(err, event.ErrInvalidAnswer):
		s.thread.note("Not taken: %v.", err)
		s.respond(p, sdk.StopReasonEndTurn, nil)
	case err != nil:
		s.respond(p, "", err)
	default:
		s.forget(q.ID) // the next prompt may come before the view says so
	}
}

// answerTo reads a prompt as the answer to a question. It returns nil for a dismissal.
func answerTo(q event.Question, parts []event.Part) (*event.Answer, error) {
	if slices.ContainsFunc(parts, func(p event.Part) bool { return p.Type != event.TextPart }) {
		return nil, misfit("an answer cannot hold an image or a PDF")
	}
	text := event.ContentOf(parts).Text
	switch typed := strings.TrimSpace(text); {
	case strings.EqualFold(typed, dismissal):
		return nil, nil
	case q.Kind == event.TextQuestion:
		return &event.Answer{Text: text}, nil
	case strings.HasPrefix(typed, "{") && json.Valid([]byte(typed)):
		return &event.Answer{Values: json.RawMessage(typed)}, nil
	}
	values, err := formValues(render.Fields(q.Schema), text)
	return &event.Answer{Values: values}, err
}

func formValues(fields []render.Field, text string) (json.RawMessage, error) {
	values := map[string]any{}
	for line := range strings.Lines(text) {
		if line = strings.TrimPrefix(strings.TrimSpace(line), "- "); line == "" {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		i := slices.IndexFunc(fields, func(f render.Field) bool { return f.Name == name })
		if i < 0 {
			i = slices.IndexFunc(fields, func(f render.Field) bool { return strings.EqualFold(f.Name, name) })
		}
		if !found || i < 0 {
			return nil, misfit("“" + render.Line(line, excerptWidth) + "” does not begin with a field's name and a colon")
		}
		if value != "" {
			values[fields[i].Name] = fields[i].Value(value)
		}
	}
	return json.Marshal(values)
}

func misfit(why string) error {
	return event.ErrInvalidAnswer.Errorf("%s. The question is still open", why)
}
