package view

import (
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/memory"
)

// Each update of a message repeats its text, and every reader has a fold of its own. So a
// fold keeps only keptText bytes of the messages that are open. Its later updates of the
// others have TextLeftOut, and the follower reads those texts again as it sends them.
const keptText = 64 << 10

// keep counts an open message's text, or drops it if the fold has too much.
func (f *Fold) keep(m *event.Receipt) {
	f.keptBytes -= f.kept[m.ID]
	if f.keptBytes+len(m.Text) > keptText {
		m.Content, m.TextLeftOut = event.Content{}, len(m.Text)
	}
	f.kept[m.ID] = len(m.Text)
	f.keptBytes += len(m.Text)
}

// forget drops a message that is no longer open.
func (f *Fold) forget(id string) {
	f.keptBytes -= f.kept[id]
	delete(f.kept, id)
	delete(f.messages, id)
}

// repeatsTexts reports whether an event can update a message without bringing its text.
func repeatsTexts(body event.Body) bool {
	switch body.(type) {
	case *event.InboxPlaced, *event.InboxDue, *event.InboxMoved, *event.InboxHeld, *event.InboxReleased, *event.InboxCancelled, *event.InboxRejected,
		*event.InboxRelayed, *event.HistoryRedacted, *event.HistoryOmitted, *event.HistoryRewound, *event.TurnEnded:
		return true
	}
	return false
}

func lacksText(u event.Update) bool { return u.Message != nil && u.Message.TextLeftOut > 0 }

// takeOwed moves the updates of the latest event into a frame, with their texts. One event can
// update a whole inbox, so it stops after about frameBytes of texts that it had to read. The
// frame's cursor passes the event only with its last update. A reader who resumes before that
// gets some messages' updates again, which changes nothing.
func (f *follower) takeOwed(frame *event.Frame) error {
	n, bytes := 0, 0
	for ; n < len(f.owed); n++ {
		if u := f.owed[n]; lacksText(u) {
			if bytes >= frameBytes {
				break
			}
			bytes += u.Message.TextLeftOut
		}
	}
	if bytes > 0 {
		// The reading of events is paused, so the account is free.
		if err := memory.AccountOf(f.ctx).Reserve(f.ctx, bytes); err != nil {
			return err
		}
	}
	updates := slices.Clone(f.owed[:n])
	for i, u := range updates {
		if !lacksText(u) {
			continue
		}
		now, err := f.lookup(u.Message.ID)
		if err != nil {
			return err
		}
		whole := *u.Message // the list of what is owed must not keep the text in memory
		whole.Content, whole.TextLeftOut = f.reader.Receipt(now).Content, 0
		updates[i].Message = &whole
	}
	frame.Updates, f.owed = append(frame.Updates, updates...), f.owed[n:]
	if len(f.owed) == 0 {
		f.owed, frame.Seq, frame.Cursor = nil, f.fold.at.seq, f.fold.at.cursor()
	}
	return nil
}
