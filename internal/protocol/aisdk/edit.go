package aisdk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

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
	return c.replace(ctx, old, m)
}

// edit gives a message new content. The SDK also names the last message when it only tries a
// request again, so unchanged content in the latest turn is no edit, and runs nothing twice.
func (c Chat) edit(ctx context.Context, old event.Receipt, posted Message) (event.Receipt, error) {
	m, err := posted.content()
	if err != nil {
		return old, err
	}
	shown := c.Caller.Reader(c.Session.ID()).Receipt(old)
	kept := slices.DeleteFunc(slices.Clone(shown.Parts), func(part event.Part) bool { return !posted.keeps(part) })
	m.Parts = append(kept, m.Parts...)
	state, err := c.State(ctx)
	text, hasSameFiles := posted.text(), slices.Equal(digests(m.Parts), digests(shown.Parts))
	isSame := text == shown.Text && hasSameFiles
	switch {
	case err != nil || isSame && !old.Rewound && (old.State == event.MessagePending || old.Turn > 0 && old.Turn == state.Turn):
		return old, err
	case old.State != event.MessagePending:
		return c.replace(ctx, old, m)
	}
	if err := c.needForOwn(old); err != nil {
		return old, err
	}
	if !hasSameFiles {
		return old, event.ErrInvalid.Errorf("message %q is waiting, so only its text can change; cancel it, and send a new one with the other files", old.ID)
	}
	return c.Session.Edit(ctx, old.ID, event.Edit{Text: &text, Sender: c.Caller.Operator()})
}

// keeps reports whether a posted message still has a stored file, as a [History] gave it.
func (m Message) keeps(stored event.Part) bool {
	return slices.ContainsFunc(m.Parts, func(part *Part) bool {
		data, _ := part.Data.(map[string]any)
		return part.Type == "data-file" && stored.Digest != "" && data["digest"] == stored.Digest
	})
}

// digests returns, sorted, those that the log has or would have for the images and files among parts.
func digests(parts []event.Part) (all []string) {
	for _, part := range parts {
		switch {
		case part.Digest != "":
			all = append(all, part.Digest)
		case len(part.Data) > 0:
			sum := sha256.Sum256(bytes.TrimPrefix(part.Data, []byte("\uFEFF"))) // text is stored without that mark
			all = append(all, hex.EncodeToString(sum[:]))
		}
	}
	slices.Sort(all)
	return all
}

// replace takes the conversation back to before a message, and sends m in its place. A part of
// m that has a digest stands for that stored image or file.
func (c Chat) replace(ctx context.Context, old event.Receipt, m event.Message) (event.Receipt, error) {
	m.ID, m.Sender = protocol.NextID(old.ID), c.Caller.Operator()
	for i, part := range m.Parts {
		if part.Digest != "" {
			stored, err := c.Session.Image(ctx, part.Digest)
			if err != nil {
				return old, err
			}
			m.Parts[i] = event.Part{Type: part.Type, Name: part.Name, MediaType: part.MediaType, Data: stored.Data}
		}
	}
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
