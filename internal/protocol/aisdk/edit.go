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
// request again, so the caller's latest message, unchanged, is no edit, and runs nothing twice.
func (c Chat) edit(ctx context.Context, old event.Receipt, posted Message) (event.Receipt, error) {
	m, err := posted.content()
	if err != nil {
		return old, err
	}
	// A hook may have reworded it since. A send under its id succeeds only with what was first sent.
	isAsFirstSent := false
	if old.ID == m.ID && old.State == event.MessageDelivered {
		repeat, err := c.Steer(ctx, []event.Message{m})
		isAsFirstSent = err == nil && repeat.Repeat
	}
	shown := c.Caller.Reader(c.Session.ID()).Receipt(old)
	kept := slices.DeleteFunc(slices.Clone(shown.Parts), func(part event.Part) bool { return !posted.keeps(part) })
	m.Parts = append(kept, m.Parts...)
	text, hasSameFiles := posted.text(), slices.Equal(digests(m.Parts), digests(shown.Parts))
	if (isAsFirstSent || text == shown.Text && hasSameFiles) && !old.Rewound {
		if isLatest, err := c.isLatest(ctx, old); err != nil || isLatest {
			return old, err
		}
	}
	if old.State != event.MessagePending {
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

// isLatest reports whether a message is pending, or no later turn has one from its sender.
func (c Chat) isLatest(ctx context.Context, m event.Receipt) (bool, error) {
	for q := (event.TranscriptQuery{}); m.Turn > 0; {
		page, err := c.Session.Transcript(ctx, q)
		if err != nil {
			return false, err
		}
		for _, e := range slices.Backward(page.Entries) {
			if e.Turn == m.Turn {
				return true, nil
			} else if e.Role == event.UserRole && e.Sender == m.Sender && !e.Rewound {
				return false, nil
			}
		}
		if q.Before = page.Next; q.Before == 0 {
			break
		}
	}
	return m.State == event.MessagePending, nil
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
