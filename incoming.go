package steerway

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// Incoming is a person's words before [Config.BeforeStore]: the text of a message, of a file of text,
// of an edit or of an answer, an approval's reason, or a form's values as JSON.
//
// Set Text to change what is stored. Make the same change every time, or a repeated send
// is taken for another message. An error refuses the request and stores nothing: an
// [*event.Error] reaches the sender as it is, and any other as event.ErrInvalid. In an import,
// the entry's position goes before its words.
type Incoming struct {
	Session string
	Sender  string
	Text    string
}

// screen passes each text that is not empty through the runtime's BeforeStore.
func (s *Session) screen(ctx context.Context, sender string, texts ...*string) error {
	for _, text := range texts {
		if s.rt.beforeStore == nil || *text == "" {
			continue
		}
		in := Incoming{Session: s.id, Sender: sender, Text: *text}
		if err := s.rt.guard(s.id, func() error { return s.rt.beforeStore(ctx, &in) }); err != nil {
			if refusal, is := errors.AsType[*event.Error](err); is {
				return refusal
			}
			return event.ErrInvalid.Errorf("nothing was stored, because the text was refused: %v", err)
		}
		*text = in.Text
	}
	return nil
}

func (s *Session) screenMessage(ctx context.Context, m event.Message) (event.Message, error) {
	if s.rt.beforeStore == nil {
		return m, nil
	}
	m.Parts = slices.Clone(m.Parts) // the caller keeps its own
	texts := []*string{&m.Text}
	for i := range m.Parts {
		texts = append(texts, &m.Parts[i].Text)
	}
	err := s.screen(ctx, m.Sender, texts...)
	for i := 0; i < len(m.Parts) && err == nil; i++ {
		if part := &m.Parts[i]; machine.Folded(part.Type) == event.FilePart && !strings.HasPrefix(machine.Folded(part.MediaType), event.PDF) {
			text := string(part.Data)
			err = s.screen(ctx, m.Sender, &text)
			part.Data = []byte(text)
		}
	}
	return m, err
}

// screenIfAny replaces the message that goes with a stop or a rewind by its screened copy.
func (s *Session) screenIfAny(ctx context.Context, message **event.Message) error {
	if *message == nil {
		return nil
	}
	screened, err := s.screenMessage(ctx, **message)
	*message = &screened
	return err
}
