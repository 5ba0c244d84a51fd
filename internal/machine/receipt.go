package machine

import (
	"slices"

	"github.com/steerway/steerway/event"
)

// GetReceipt says where a message is. With Until, it waits for that.
type GetReceipt struct {
	ID    string
	Until event.Until
}

func (q GetReceipt) decide(d *decision, s *State) (event.Receipt, error) {
	until := Folded(q.Until)
	if until != "" && until != event.UntilDelivered && until != event.UntilDone {
		return event.Receipt{}, event.ErrInvalid.Errorf("%.40q is nothing to wait for: use delivered or done", string(q.Until))
	}
	r, body, err := d.locate(s, q.ID)
	if err != nil {
		return r, err
	}
	onItsWay := r.State == event.MessagePending || r.State == event.MessageDelivered && until == event.UntilDone
	stuck := r.WaitingOn == event.OnResume || r.WaitingOn == event.OnWake
	if until != "" && onItsWay && !stuck && (r.Mode == event.Aside || d.needs(s) == "") {
		return event.Receipt{}, ErrNotYet
	}
	r.Content, r.Redacted = d.content(s, body), r.State != event.MessagePending && s.Redacted > r.Seq && d.record(s, redactionKey(r.ID)) != nil
	r.Parts, r.Omitted, r.Editor = slices.Clone(r.Parts), d.omitted(s, r, body), d.reworder(s, body, r.Sender)
	d.completeOrigin(&r)
	return r, nil
}

// completeOrigin gives a receipt an origin of its own, and marks a copy that was taken back.
func (d *decision) completeOrigin(r *event.Receipt) {
	if r.Result != nil {
		r.Result = new(*r.Result)
	}
	if r.Original != nil {
		r.Original, r.Retracted = new(*r.Original), r.Author != event.AuthorRuntime && d.isRetracted(r.ID, *r.Original)
	}
}

// needs says what a session cannot go on without: the answer to an open question, or the
// end of a pause that has brought it and its subagents to rest.
func (d *decision) needs(s *State) event.Need {
	// Checking subagents that are at work on other nodes would lose commit after commit.
	switch {
	case len(s.Questions) > 0:
		return event.NeedAnswer
	case !s.isBusy() && isPausedAtRest(subtreeIn(d.Peek, s)) && isPausedAtRest(d.subtree(s)):
		return event.NeedResume
	}
	return ""
}

func isPausedAtRest(tree []*State) bool {
	return slices.ContainsFunc(tree, func(s *State) bool { return s.Paused }) && !slices.ContainsFunc(tree, (*State).isBusy)
}

func (d *decision) receipt(s *State, id string) (event.Receipt, error) {
	return GetReceipt{ID: id}.decide(d, s)
}

// locate returns a receipt without its content, and the seq that has that.
func (d *decision) locate(s *State, id string) (event.Receipt, int64, error) {
	if m := s.Inbox.byID[id]; m != nil {
		return event.Receipt{
			ID: id, Session: s.ID, Seq: m.Seq, Mode: m.Mode, Sender: m.Sender, State: event.MessagePending,
			Queue: m.Queue, Held: m.Held, Urgent: m.Urgent, WaitingOn: d.waitingOn(s, m), DeliverAt: m.DeliverAt, Debounce: m.Debounce,
			Origin: m.Origin, RelayedTo: d.readers(s, id, m.Mode, m.Version),
		}, m.Body, nil
	}
	if s.hasAside(id) {
		return event.Receipt{
			ID: id, Session: s.ID, Seq: s.Aside.Seq, Mode: event.Aside, Sender: s.Aside.Sender, State: event.MessagePending, WaitingOn: event.OnModel,
		}, s.Aside.Seq, nil
	}
	if err := checkID("message", id); err != nil && !madeID.MatchString(id) {
		return event.Receipt{}, 0, err
	}
	m, found := record[messageRecord](d, s, messageKey(id))
	if !found {
		return event.Receipt{}, 0, event.ErrNotFound.Errorf("session %q has no message %q", s.ID, id)
	}
	r := event.Receipt{
		ID: id, Session: s.ID, Seq: m.Seq, Mode: m.Mode, Sender: m.Sender, State: m.State,
		Turn: m.Turn, Step: m.Step, Reason: m.Reason,
		Origin: m.Origin, RelayedTo: d.readers(s, id, m.Mode, m.Version),
		Imported: m.Imported, Rewound: m.enteredHistory() && s.isRewound(m.Body),
	}
	if m.Mode == event.Aside {
		ended := eventAs[*event.AsideEnded](d, s, m.Changed)
		r.Answer, r.Usage, r.Reason = ended.Answer, ended.Usage, ended.Reason
	}
	if m.State == event.MessageDelivered {
		switch r.Outcome = d.turnEnd(s, m.Turn).Outcome; r.Outcome {
		case "":
		case event.Completed:
			r.State = event.MessageCompleted
		default:
			r.State = event.MessageUnanswered
		}
	}
	return r, m.Body, nil
}

func (d *decision) waitingOn(s *State, m *Pending) event.WaitingOn {
	switch t := s.Turn; {
	case m.isScheduled() && !m.Held:
		return event.OnTime
	case m.Held || s.Paused:
		return event.OnResume
	case s.Rewind != nil:
		return event.OnStop
	case t == nil && m.Mode == event.Followup && slices.Contains(s.Inbox.nextFollowups(), m):
		return event.OnTime
	case t == nil && m.Mode == event.Followup:
		return event.OnTurn
	case t == nil:
		return event.OnWake
	case t.Ending != nil:
		return event.OnStop
	case s.Lease == nil && s.hasWork() && d.policy(s).Unserved:
		return event.OnAgent
	case m.Mode == event.Followup && (!t.takesFollowups() || !slices.Contains(s.Inbox.readyFollowups(), m)):
		return event.OnTurn
	case t.Requesting || !t.RetryAt.IsZero() || s.Context.Compacting:
		return event.OnModel
	case len(t.Calls) == 0 || s.Lease == nil && s.hasWork():
		return event.OnWorker
	case len(s.Questions) > 0:
		return event.OnQuestion
	}
	return event.OnTool
}

func (d *decision) content(s *State, seq int64) event.Content {
	switch b := d.event(s, seq).(type) {
	case *event.InboxReworded:
		return b.Content
	case *event.InboxDelivered:
		return b.Content
	}
	return d.acceptance(s, seq).Content
}

// reworder returns who wrote a message's content at seq, if that is not its sender.
func (d *decision) reworder(s *State, seq int64, sender string) string {
	if sender == "" {
		return ""
	}
	switch b := d.event(s, seq).(type) {
	case *event.InboxAccepted:
		return b.Editor
	case *event.InboxReworded:
		return OtherEditor(sender, b)
	case *event.InboxDelivered:
		return b.Editor
	case *event.HistoryImported:
		return b.Entry.Editor
	}
	return ""
}

// OtherEditor returns who reworded a message, if both they and its sender have names, and those differ.
func OtherEditor(sender string, b *event.InboxReworded) string {
	if sender == "" || b.Editor == sender {
		return ""
	}
	return b.Editor
}
