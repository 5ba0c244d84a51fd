package machine

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// A side question goes to the model beside whatever the session is doing. It belongs to the
// process that accepted it, and touches nothing that a turn reads.

// maxAsideTime bounds the wait for a worker and the answer together. It also ends a side
// question whose process died while another held the session's lease.
const maxAsideTime = 10 * time.Minute

// Aside is the open side question. Seq points to its AsideAsked.
type Aside struct {
	ID, Sender, Owner string
	Seq               int64
	Bytes             int
	Asked             time.Time
}

func (s *State) applyAside(e event.Event) (known bool) {
	switch b := e.Body.(type) {
	case *event.AsideAsked:
		s.Aside = &Aside{ID: b.ID, Sender: b.Sender, Owner: b.Owner, Seq: e.Seq, Bytes: len(b.Text), Asked: e.Time}
	case *event.AsideEnded:
		s.Aside = nil
	default:
		return false
	}
	return true
}

func (s *State) hasAside(id string) bool { return s.Aside != nil && s.Aside.ID == id }

// AskAside opens a side question for its Owner to answer. It answers with the work to do, unless
// the question is a repeat that has ended or is another process's.
type AskAside struct {
	*Draft
	Owner string
}

// AsideJob is a side question, with what the model is to be told.
type AsideJob struct {
	Receipt event.Receipt
	// Position is how far to read the log for history, and its Seq is 0 if there is no work.
	Position
	Base     history.Base
	Settings event.Settings
	// Notice says what is going on now.
	Notice string
}

func (AskAside) creates() {}

func (c AskAside) decide(d *decision, s *State) (job AsideJob, err error) {
	first, err := d.firstSent(s, c.Draft)
	if err != nil {
		return job, err
	}
	if first == nil {
		if err := c.check(d, s); err != nil {
			return job, err
		}
		d.create(s, event.Settings{Tenant: c.Creator})
		d.keepImages(s, c.Draft)
		d.emit(s, &event.AsideAsked{ID: c.ID, Content: c.Content, Sender: c.Sender, Owner: c.Owner})
	}
	if s.hasAside(c.ID) && s.Aside.Owner == c.Owner {
		job = d.asideJob(s)
	}
	job.Receipt, err = d.receipt(s, c.ID)
	job.Receipt.Repeat = first != nil
	return job, err
}

func (d *decision) asideJob(s *State) AsideJob {
	return AsideJob{Position: Position{Log: s.Log, Seq: s.Seq}, Base: s.Base(), Settings: s.Settings, Notice: d.asideNotice(s)}
}

func (c AskAside) check(d *decision, s *State) error {
	switch policy, known := d.Policy(s.Settings.Agent); {
	case !known:
		return event.ErrUnavailable.Errorf("this server has no agent %q, so it cannot ask that agent's model; send the question to one that has", s.Settings.Agent)
	case policy.Window == 0:
		return event.ErrInvalid.Errorf("agent %q has no model to answer a side question with; send a steer instead", policy.Agent)
	case s.Aside != nil:
		return event.ErrInboxFull.Errorf("session %q is still answering the side question %q, and takes one at a time; wait for it, or cancel it", s.ID, s.Aside.ID)
	}
	return d.checkAdmission(s, c.Draft)
}

// asideNotice tells the model what history up to the last boundary cannot.
func (d *decision) asideNotice(s *State) string {
	var now []string
	switch t := s.Turn; {
	case t == nil:
		now = append(now, "You are not working on anything.")
	case t.Ending != nil:
		now = append(now, "Your work is being stopped.")
	case t.Requesting:
		now = append(now, "You are in the middle of your next reply.")
	case len(t.Calls) > 0:
		var list strings.Builder
		calls := []event.Call{d.storedCall(s, t.Calls[0])}
		if !t.Calls[0].IsEffect {
			calls = eventAs[*event.StepReplied](d, s, t.Reply).Calls
		}
		for _, call := range calls {
			list.WriteString(ongoingLine(call, "") + ": " + d.progressOf(s, call.ID))
		}
		now = append(now, "These are your latest calls:"+list.String())
	}
	if s.hasOngoing() {
		now = append(now, "These earlier calls have not ended:"+d.listOngoing(s))
	}
	if s.Paused {
		now = append(now, "The user has paused you.")
	}
	if n := len(s.Inbox.order); n > 0 {
		now = append(now, fmt.Sprintf("Messages that you have yet to read: %d.", n))
	}
	return fmt.Sprintf(asideNotice, strings.Join(now, "\n"))
}

func (d *decision) progressOf(s *State, id string) string {
	c, result, _ := d.findCall(s, id) // it is a call of the latest reply
	switch {
	case c == nil:
		return string(result.Status)
	case c.Phase == asking && c.Approving:
		return "it waits for a person's approval"
	case c.Phase == asking:
		return "it waits for a person's answer"
	case c.Phase == delegated:
		return "a subagent is working on it"
	case c.Phase == running:
		return "it is running"
	}
	return "it has not started"
}

// AsideRef names a side question for its owner. Log keeps it from reaching a session that
// was deleted and made again.
type AsideRef struct {
	Log int64
	ID  string
}

func (ref AsideRef) isOpenIn(s *State) bool { return s.Log == ref.Log && s.hasAside(ref.ID) }

// GetAsideJob gives the job of a side question as the session now stands, without its receipt.
// While the question waited for a worker or a hook, a message may have been redacted or rewound.
type GetAsideJob struct{ AsideRef }

func (q GetAsideJob) decide(d *decision, s *State) (AsideJob, error) {
	if !q.isOpenIn(s) {
		return AsideJob{}, event.ErrNotPending.Errorf("the side question %q has ended", q.ID)
	}
	return d.asideJob(s), nil
}

// AwaitAsideEnd waits until a side question needs no answer any more.
type AwaitAsideEnd struct{ AsideRef }

func (q AwaitAsideEnd) decide(_ *decision, s *State) (None, error) {
	if q.isOpenIn(s) {
		return None{}, ErrNotYet
	}
	return None{}, nil
}

// EndAside gives a side question its answer, unless it has ended. With a Reason it has none,
// and Rejected says that the reason is a hook's.
type EndAside struct {
	AsideRef
	Answer, Reason string
	Rejected       bool
	Usage          event.Usage
}

func (c EndAside) decide(d *decision, s *State) (None, error) {
	if !c.isOpenIn(s) {
		return None{}, nil
	}
	ended := &event.AsideEnded{ID: c.ID, State: event.MessageUnanswered, Reason: prefix(c.Reason, maxReason), Usage: boundedUsage(c.Usage, d.policy(s).Model)}
	switch {
	case c.Rejected:
		ended.State, ended.Reason = event.MessageRejected, cmp.Or(ended.Reason, "a hook rejected it")
	case c.Reason != "":
	case strings.TrimSpace(c.Answer) == "":
		ended.Reason = "the model gave no answer"
	default:
		ended.State, ended.Answer = event.MessageCompleted, prefix(c.Answer, MaxOutput)
	}
	d.emit(s, ended)
	return None{}, nil
}

// dropAside ends the open side question, if there is one, without its owner.
func (d *decision) dropAside(s *State, state event.MessageState, reason string) {
	if s.Aside != nil {
		d.emit(s, &event.AsideEnded{ID: s.Aside.ID, State: state, Reason: reason, Usage: unreported})
	}
}

func (s *State) asideDeadline() time.Time {
	if s.Aside == nil {
		return time.Time{}
	}
	return s.Aside.Asked.Add(maxAsideTime)
}
