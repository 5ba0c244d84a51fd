package machine

import (
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Redact hides a message from later requests, in every session whose model has read
// it, and discards the summaries that were made from it. Repeating it is harmless.
type Redact struct{ ID string }

func (c Redact) decide(d *decision, s *State) (event.Receipt, error) {
	r, err := d.receipt(s, c.ID)
	switch {
	case err != nil:
		return r, err
	case r.Original != nil:
		return event.Receipt{}, errFollowsOriginal(c.ID, r.Original)
	case r.Mode == event.Aside:
		return event.Receipt{}, event.ErrInvalid.Errorf("message %q is a side question, which no later request has", c.ID)
	case r.State == event.MessagePending:
		return event.Receipt{}, event.ErrInvalid.Errorf("message %q is still pending; cancel it, and then redact it if a subagent has read it", c.ID)
	}
	copies := d.readCopies(s, c.ID)
	if r.Turn == 0 && !r.Imported && len(copies) == 0 {
		return event.Receipt{}, event.ErrInvalid.Errorf("message %q was %s, so the model never saw it", c.ID, r.State)
	}
	left := d.redactMessage(s, c.ID)
	d.cancelCopies(s, copyID(s, c.ID, left.Version))
	for _, read := range copies {
		if sub := d.Session(read.Session); sub.Seq > 0 {
			d.redactMessage(sub, read.ID)
		}
	}
	// The result of a subagent that has ended quotes the message to its lead.
	for sub := s; sub.Closed && sub.Parent != "" && r.Author == ""; sub = d.Session(sub.Parent) {
		lead := d.Session(sub.Parent)
		result, _ := record[int64](d, lead, callKey(sub.ParentCall))
		d.redact(lead, history.RemarkID(s.ID, c.ID), result)
	}
	r.Redacted = true
	return r, nil
}

func (d *decision) redactMessage(s *State, id string) messageRecord {
	left, _ := record[messageRecord](d, s, messageKey(id))
	if left.enteredHistory() {
		d.redact(s, id, left.Body)
	} else {
		d.redact(s, id, 0)
	}
	return left
}

// redact hides words that entered history at a seq, which is 0 if they never did. A
// repeat does nothing, unless format 1 left a summary of the words standing.
func (d *decision) redact(s *State, id string, entered int64) {
	earlier, isRepeat := record[int64](d, s, redactionKey(id))
	redacted := &event.HistoryRedacted{ID: id, Text: redactedText, Entered: entered}
	first := slices.IndexFunc(s.Summaries, func(made summary) bool {
		return entered > 0 && made.Through >= entered && (!isRepeat || made.Summary < earlier)
	})
	if first >= 0 {
		for _, made := range s.Summaries[first:] { // each was made from the one before
			redacted.Discarded = append(redacted.Discarded, made.Summary)
		}
	}
	if !isRepeat || first >= 0 {
		d.emit(s, redacted)
	}
}

// maxSummaries bounds those that a state keeps. A redaction that reaches further back
// than they do gives the model all of history again.
const maxSummaries = 64

// summary is a compaction that stands. Saved is how many tokens it took off history.
type summary struct {
	history.Base
	Saved int
}

// Base returns where the model's history begins.
func (s *State) Base() history.Base {
	if len(s.Summaries) == 0 {
		return history.Base{}
	}
	return s.Summaries[len(s.Summaries)-1].Base
}

func (s *State) forgetOldSummaries() {
	if len(s.Summaries) > maxSummaries {
		s.Summaries[1].Saved += s.Summaries[0].Saved
		s.Summaries = slices.Delete(s.Summaries, 0, 1)
	}
}

// discardSummaries drops the latest n. History is then as large as it was without them,
// so that it is compacted again before the next step if need be.
func (s *State) discardSummaries(n int) {
	for _, discarded := range s.Summaries[len(s.Summaries)-n:] {
		s.Context.Tokens, s.Context.FailedAt = s.Context.Tokens+max(discarded.Saved, 0), 0
	}
	s.Summaries = s.Summaries[:len(s.Summaries)-n]
}
