package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// A steer reaches the subagents below its session as copies in their own inboxes.
// A copy is an ordinary steer there, so it closes their gates until each has read
// it, whatever the lead has read by then. Only a change to the original changes it.

// copyID is the id of the copies of one version of a steer, in every subagent. No
// sender can use it, since it has a "~".
func copyID(s *State, id string, version int64) string {
	return fmt.Sprintf("%s~%d.%d", id, strings.Count(s.ID, "~"), version)
}

// subagents returns the descendants of a session that are not closed.
func (d *decision) subagents(s *State) []*State {
	if s.Children == 0 {
		return nil
	}
	return slices.DeleteFunc(d.subtree(s)[1:], func(sub *State) bool { return sub.Closed })
}

// relay gives each subagent a copy of a message, if that is a steer.
func (d *decision) relay(s *State, m *Pending) {
	if !m.isSteer() {
		return
	}
	for _, sub := range d.subagents(s) {
		d.emit(sub, d.copyFor(sub, s, m))
	}
}

// copyFor makes a subagent's copy of a steer that is pending in the session from.
func (d *decision) copyFor(sub, from *State, m *Pending) *event.InboxAccepted {
	accepted := &event.InboxAccepted{
		ID: m.ID, Placement: event.Placement{Mode: event.Steer, Queue: sub.queueFor(event.Steer), Urgent: m.Urgent},
		Content: d.content(from, m.Body), Sender: m.Sender, Editor: d.reworder(from, m.Body, m.Sender), Origin: m.Origin,
	}
	if m.Author == event.AuthorRuntime {
		accepted.Content = event.Content{Text: retractedAboveNotice}
	}
	if m.isOwn() {
		accepted.ID, accepted.Original = copyID(from, m.ID, m.Version), &event.MessageRef{Session: from.ID, ID: m.ID}
	}
	return accepted
}

// inherit gives a subagent the steers that its parent has not read, unless it has
// had them.
func (d *decision) inherit(sub *State) {
	parent := d.Session(sub.Parent)
	for _, m := range parent.Inbox.where((*Pending).isSteer) {
		if accepted := d.copyFor(sub, parent, m); !d.hasMessage(sub, accepted.ID) {
			d.emit(sub, accepted)
		}
	}
}

// inheritLate serves a subagent that format 1 began, when steers were not copied.
func (d *decision) inheritLate(sub *State) {
	if sub.Parent != "" && sub.ParentCall == "" {
		d.inheritLate(d.Session(sub.Parent))
		d.inherit(sub)
	}
}

func (d *decision) hasMessage(s *State, id string) bool {
	return s.Inbox.byID[id] != nil || s.hasAside(id) || d.record(s, messageKey(id)) != nil
}

// updateCopies brings the copies of a message into line with an edit. Was is the message
// as it stood before.
func (d *decision) updateCopies(s *State, was Pending, m *Pending) {
	switch {
	case m.Version != was.Version && m.isSteer():
		d.retract(s, was, rewordedNotice)
		d.relay(s, m)
	case m.Version != was.Version:
		d.retract(s, was, retractedNotice)
	case m.Urgent != was.Urgent:
		for _, sub := range d.subagents(s) {
			if unread := sub.Inbox.byID[copyID(s, m.ID, m.Version)]; unread != nil {
				placement := unread.Placement
				placement.Urgent = m.Urgent
				d.emit(sub, &event.InboxPlaced{ID: unread.ID, Placement: placement, Editor: m.Editor})
			}
		}
	}
}

// retract cancels the unread copies of a message. A subagent that has read its copy
// gets the notice as a steer, since it may be about to act on the old words. So does one
// that such a subagent has set to work since.
func (d *decision) retract(s *State, was Pending, notice string) {
	if !was.isSteer() || !was.isOwn() || s.Children == 0 {
		return
	}
	id, readers := copyID(s, was.ID, was.Version), d.readers(s, was.ID, was.Mode, was.Version)
	d.cancelCopies(s, id)
	for _, sub := range d.subagents(s) {
		text := fmt.Sprintf(notice, was.ID)
		if !slices.Contains(readers, sub.ID) {
			isBelow := func(reader string) bool { return strings.HasPrefix(sub.ID, reader+"~") }
			if text = retractedAboveNotice; !slices.ContainsFunc(readers, isBelow) || d.hasMessage(sub, id) {
				continue
			}
		}
		d.emit(sub, &event.InboxAccepted{
			ID: history.RetractionID(id), Placement: event.Placement{Mode: event.Steer, Queue: sub.queueFor(event.Steer)},
			Content: event.Content{Text: text},
			Origin:  event.Origin{Original: &event.MessageRef{Session: s.ID, ID: was.ID}, Author: event.AuthorRuntime},
		})
	}
}

func (d *decision) cancelCopies(s *State, id string) {
	for _, sub := range d.subagents(s) {
		if sub.Inbox.byID[id] != nil {
			d.emit(sub, &event.InboxCancelled{ID: id})
		}
	}
}

// noteRead tells the session of a copy's original that a subagent has read it.
func (d *decision) noteRead(sub *State, m *Pending) {
	if m.isOwn() || m.Author == event.AuthorRuntime {
		return
	}
	s := d.Session(m.Original.Session)
	copies := append(slices.Clone(d.readCopies(s, m.Original.ID)), event.MessageRef{Session: sub.ID, ID: m.ID})
	d.emit(s, &event.InboxRelayed{ID: m.Original.ID, Copies: copies})
}

// readCopies returns the copies of a message that have been read, of any version.
func (d *decision) readCopies(s *State, id string) []event.MessageRef {
	if s.Children == 0 {
		return nil
	}
	if relayed := keptEvent[*event.InboxRelayed](d, s, relayKey(id)); relayed != nil {
		return relayed.Copies
	}
	return nil
}

// readers returns the subagents that have read one version of a message.
func (d *decision) readers(s *State, id string, mode event.Mode, version int64) (sessions []string) {
	if mode != event.Steer {
		return nil
	}
	for _, read := range d.readCopies(s, id) {
		if read.ID == copyID(s, id, version) {
			sessions = append(sessions, read.Session)
		}
	}
	return sessions
}

// isRetracted reports whether the copy with this id has words that no longer stand.
func (d *decision) isRetracted(id string, original event.MessageRef) bool {
	s := d.Session(original.Session)
	if m := s.Inbox.byID[original.ID]; m != nil {
		return id != copyID(s, m.ID, m.Version)
	}
	left, _ := record[messageRecord](d, s, messageKey(original.ID))
	return left.State != event.MessageDelivered || id != copyID(s, original.ID, left.Version) || d.record(s, redactionKey(original.ID)) != nil
}

func errFollowsOriginal(id string, original *event.MessageRef) error {
	return event.ErrInvalid.Errorf("message %q follows the steer %q of session %q; change that one instead", id, original.ID, original.Session)
}
