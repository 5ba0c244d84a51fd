package machine

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/steerway/steerway/event"
)

const maxApprovals = 100 // standing ones of a session

// askApproval opens the question, unless a standing approval already answers it.
func (d *decision) askApproval(s *State, c *Call) (standing *event.Approval) {
	asked := d.storedCall(s, c)
	input := asked.Input
	offersAlways := c.OffersAlways && len(input) <= maxQuestion
	if offersAlways {
		if standing = d.findApproval(s, approvalFor(s, c.Tool, input)); standing != nil {
			return standing
		}
	}
	d.openQuestion(s, c, event.Question{Kind: event.ApprovalQuestion, Input: input, Text: asked.ApprovalText, OffersAlways: offersAlways})
	return nil
}

// waitingSteer is a steer that stands against an approval.
type waitingSteer struct {
	event.WaitingSteer
	// editor is who last changed it.
	editor string
}

// waitingSteers returns the unread steers that keep the call of an approval from
// starting, as a person in the session viewer can come to see them.
func (d *decision) waitingSteers(viewer *State, q event.Question) (steers []waitingSteer) {
	if q.Kind != event.ApprovalQuestion {
		return nil
	}
	asker := d.Session(q.Session)
	if !d.gates(asker, asker.Turn.asker(q.ID).Effect) {
		return nil
	}
	for _, m := range asker.Inbox.where((*Pending).isSteer) {
		sent := event.MessageRef{Session: asker.ID, ID: m.ID}
		if !m.isOwn() {
			sent = *m.Original
		}
		steer := waitingSteer{WaitingSteer: event.WaitingSteer{
			MessageRef: sent, Text: d.content(asker, m.Body).Text, Sender: m.Sender, Editor: d.reworder(asker, m.Body, m.Sender), Author: m.Author,
		}}
		steer.Seq, steer.editor = d.lastChange(d.Session(sent.Session), sent.ID)
		switch {
		case sent.Session == viewer.ID:
		case len(sent.Session) < len(viewer.ID): // it was sent above, so the viewer's log has its own copy
			steer.Seq, _ = d.lastChange(viewer, m.ID)
		default:
			steer.Seq = 0
		}
		steers = append(steers, steer)
	}
	return steers
}

// lastChange says at which seq, and by whom, a steer was last changed. The seq is 0
// if the session has no such message.
func (d *decision) lastChange(s *State, id string) (seq int64, editor string) {
	if m := s.Inbox.byID[id]; m != nil {
		return m.Since, m.Editor
	}
	r, _ := record[messageRecord](d, s, messageKey(id))
	return r.Changed, r.Editor
}

// hasUnseenSteer reports whether an approval, given in the session viewer, would
// override a steer that its giver has not seen.
func (d *decision) hasUnseenSteer(viewer *State, q event.Question, a event.Answer) bool {
	return slices.ContainsFunc(d.waitingSteers(viewer, q), func(steer waitingSteer) bool {
		shown := steer.Seq > 0 && steer.Seq <= a.Seen
		theirOwn := a.Sender != "" && a.Sender == steer.editor
		return !shown && !theirOwn
	})
}

// standingApproval points to the event that granted an approval. Digest stands for
// all that a call must share with it.
type standingApproval struct {
	ID     string
	Digest string
	Seq    int64
}

func approvalFor(asker *State, tool string, input json.RawMessage) event.Approval {
	return event.Approval{Agent: asker.Settings.Agent, Workspace: asker.Settings.Workspace, Tool: tool, Input: input}
}

// approvalDigest ignores the order of an input's fields, and how its strings are escaped.
func approvalDigest(a event.Approval) string {
	var input any
	decoder := json.NewDecoder(bytes.NewReader(a.Input))
	decoder.UseNumber()
	if err := decoder.Decode(&input); err != nil {
		panic("the input of an approved call is not JSON: " + err.Error())
	}
	return digestOf(encode([]any{a.Agent, a.Workspace, a.Tool, input}))
}

func (s *State) applyApproval(e event.Event) (known bool) {
	switch b := e.Body.(type) {
	case *event.ApprovalGranted:
		s.Approvals = append(s.Approvals, standingApproval{ID: b.ID, Digest: approvalDigest(b.Approval), Seq: e.Seq})
	case *event.ApprovalCleared:
		s.Approvals = slices.DeleteFunc(s.Approvals, func(a standingApproval) bool { return slices.Contains(b.IDs, a.ID) })
	default:
		return false
	}
	return true
}

// findApproval returns the standing approval, of s or of a session above, that
// covers the call which wanted describes.
func (d *decision) findApproval(s *State, wanted event.Approval) *event.Approval {
	digest := approvalDigest(wanted)
	for _, holder := range append([]*State{s}, d.ancestors(s)...) {
		for _, a := range slices.Backward(holder.Approvals) {
			if a.Digest == digest {
				return &eventAs[*event.ApprovalGranted](d, holder, a.Seq).Approval
			}
		}
	}
	return nil
}

// ClearApprovals ends the standing approvals with these ids, or all of the
// session's if there are none. Repeating it is harmless.
type ClearApprovals struct{ IDs []string }

func (c ClearApprovals) decide(d *decision, s *State) (event.Session, error) {
	var cleared []string
	for _, a := range s.Approvals {
		if len(c.IDs) == 0 || slices.Contains(c.IDs, a.ID) {
			cleared = append(cleared, a.ID)
		}
	}
	for _, id := range c.IDs {
		if !slices.Contains(cleared, id) && (!validID(id) || d.record(s, approvalKey(id)) == nil) {
			return event.Session{}, event.ErrNotFound.Errorf("session %q has no standing approval %.140q; one is cleared in the session that lists it", s.ID, id)
		}
	}
	if len(cleared) > 0 {
		d.emit(s, &event.ApprovalCleared{IDs: cleared})
	}
	return d.describe(s), nil
}

// approvalReason returns the words that came with a call's approval, if any did.
func (d *decision) approvalReason(s *State, c *Call) string {
	if c.Reason == 0 {
		return ""
	}
	if started, is := d.event(s, c.Reason).(*event.CallStarted); is {
		return started.Reason
	}
	return eventAs[*event.QuestionClosed](d, s, c.Reason).Reason
}
