package aisdk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// regenerate has a message answered again. It takes the message from the log, since a page
// that has loaded its history does not have the files. A page also regenerates to try a failed
// edit again, and the old words must not run then.
func (c Chat) regenerate(ctx context.Context, old event.Receipt, posted Message) (event.Receipt, error) {
	if isEdit, err := c.isUnstoredEdit(ctx, old, posted); err != nil {
		return old, err
	} else if isEdit {
		return c.edit(ctx, old, posted)
	}
	if old.State == event.MessagePending {
		return old, nil
	}
	shown := c.Caller.Reader(c.Session.ID()).Receipt(old)
	if isRedacted(shown) {
		return old, event.ErrInvalid.Errorf("message %q is redacted, so it cannot be sent again; edit it", old.ID)
	}
	m := event.Message{Parts: slices.Clone(shown.Parts)}
	if len(m.Parts) == 0 {
		m.Text = shown.Text
	}
	return c.replace(ctx, old, m)
}

// isRedacted also knows a fork's copy of a redacted message, which has only the placeholder.
func isRedacted(m event.Receipt) bool {
	return m.Redacted || m.Imported && m.Text == "[This message was removed.]"
}

// isUnstoredEdit reports whether a posted message has text that old never had, as when the request
// of an edit has failed. The SDK keeps such an edit, and its later requests do not name it.
func (c Chat) isUnstoredEdit(ctx context.Context, old event.Receipt, posted Message) (bool, error) {
	text := strings.TrimSpace(posted.text())
	isPosted := func(wording string) bool { return strings.TrimSpace(wording) == text }
	if text == "" || isRedacted(old) || isPosted(old.Text) {
		return false, nil
	}
	wordings, err := c.wordings(ctx, old)
	if err != nil || slices.ContainsFunc(wordings, isPosted) {
		return false, err
	}
	// BeforeStore may have changed the text, and then the log never had the page's.
	if m, err := posted.content(); err == nil && c.Caller.Has(event.ScopeSend) {
		if isRepeat, err := c.repeats(ctx, old.ID, old.Mode, m); err != nil || isRepeat {
			return false, err
		}
	}
	if len(wordings) == 0 || old.ID == posted.ID {
		return true, nil
	}
	// Regenerating sends the reworded message again, while the page keeps its own words.
	replaced, err := c.Session.Receipt(ctx, protocol.PreviousID(old.ID))
	if err != nil || replaced.Text != wordings[0] {
		return true, err
	}
	return c.isUnstoredEdit(ctx, replaced, posted)
}

// wordings returns the texts that a message has had in the inbox, oldest first.
func (c Chat) wordings(ctx context.Context, m event.Receipt) (texts []string, _ error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	for e, err := range c.Session.Events(ctx, m.Seq-1) {
		if err != nil {
			return nil, err
		}
		switch b := e.Body.(type) {
		case *event.InboxAccepted:
			if b.ID == m.ID {
				texts = append(texts, b.Text)
			}
		case *event.InboxReworded:
			if b.ID == m.ID {
				texts = append(texts, b.Text)
			}
		case *event.InboxDelivered:
			if b.ID == m.ID {
				return texts, nil
			}
		}
		if e.Seq >= state.Seq {
			break
		}
	}
	return texts, ctx.Err()
}

// edit gives a message new content. The SDK also names the last message when it only tries a
// request again, so the caller's latest message, unchanged, is no edit, and runs nothing twice.
func (c Chat) edit(ctx context.Context, old event.Receipt, posted Message) (event.Receipt, error) {
	m, err := posted.content()
	if err != nil {
		return old, err
	}
	shown := c.Caller.Reader(c.Session.ID()).Receipt(old)
	kept := slices.DeleteFunc(slices.Clone(shown.Parts), func(part event.Part) bool { return !posted.keeps(part) })
	text, hasSameFiles := posted.text(), slices.Equal(digests(slices.Concat(kept, m.Parts)), digests(shown.Parts))
	isUnchanged := text == shown.Text && hasSameFiles
	if !isUnchanged && !old.Rewound && c.Caller.Has(event.ScopeSend) {
		if isUnchanged, err = c.isAsFirstSent(ctx, old, m); err != nil {
			return old, err
		}
	}
	m.Parts = append(kept, m.Parts...)
	if isUnchanged && !old.Rewound {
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

// isAsFirstSent reports whether m is the delivered message old as the caller last gave it, though
// a hook or another person has reworded it since. Old is m, or a message that has replaced it.
func (c Chat) isAsFirstSent(ctx context.Context, old event.Receipt, m event.Message) (bool, error) {
	first, err := c.acceptance(ctx, old)
	if err != nil || first == nil {
		return false, err
	}
	if isRepeat, err := c.repeats(ctx, old.ID, first.Mode, m); err != nil || isRepeat {
		return isRepeat, err
	}
	if old.ID == m.ID {
		return false, nil // the edit meets any other refusal again
	}
	// Regenerating sends the reworded message again, while the page keeps its own words.
	replaced, err := c.Session.Receipt(ctx, protocol.PreviousID(old.ID))
	if err != nil || replaced.Text != first.Text || !slices.Equal(digests(replaced.Parts), digests(first.Parts)) {
		return false, err
	}
	return c.isAsFirstSent(ctx, replaced, m)
}

// repeats reports whether m is what the caller first sent under an id that the log has. A send
// under that id succeeds only then, and stores nothing.
func (c Chat) repeats(ctx context.Context, id string, mode event.Mode, m event.Message) (bool, error) {
	m.ID, m.Mode, m.Sender, m.Create = id, event.Steer, c.Caller.Operator(), new(false)
	if mode == event.Followup { // as the message of a rewind is
		m.Mode = event.Followup
	}
	_, err := c.Session.Send(ctx, m)
	if errors.Is(err, event.ErrUnavailable) {
		return false, err
	}
	return err == nil, nil
}

// acceptance returns how a message entered the inbox, or nil if it was never delivered or the
// caller has reworded it.
func (c Chat) acceptance(ctx context.Context, m event.Receipt) (first *event.InboxAccepted, _ error) {
	if m.Turn == 0 {
		return nil, nil
	}
	for e, err := range c.Session.Events(ctx, m.Seq-1) {
		if err != nil {
			return nil, err
		}
		switch b := e.Body.(type) {
		case *event.InboxAccepted:
			if b.ID == m.ID {
				first = b
			}
		case *event.InboxReworded:
			if b.ID == m.ID && b.Editor == c.Caller.Operator() {
				return nil, nil
			}
		case *event.InboxDelivered:
			if b.ID == m.ID {
				return first, nil
			}
		}
	}
	return nil, ctx.Err()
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
