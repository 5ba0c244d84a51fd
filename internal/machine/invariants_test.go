package machine_test

import (
	"maps"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// checkInvariants audits the logs with books of its own, not the machine's.
func checkInvariants(t failer, w *world) {
	t.Helper()
	audits := map[string]*audit{}
	steers := newSteerAudit(t, w)
	for at, e := range w.order {
		steers.add(at, e)
		if audits[e.session] == nil {
			audits[e.session] = &audit{
				t: t, id: e.session, policy: w.policy, timeBooks: newTimeBooks(), world: w, tree: audits,
				rewindBooks: rewindBooks{redacted: map[string]string{}, asides: map[string]bool{}},
				pending:     map[string]*auditedMessage{}, seen: map[string]bool{}, unsummarised: map[string]int64{},
				calls: map[string]*auditedCall{}, askers: map[string]string{},
			}
		}
		audits[e.session].add(at, e.Event)
	}
	for id, a := range audits {
		a.endClaim()
		a.compare(w, w.session(id))
	}
}

type audit struct {
	t      failer
	id     string
	policy machine.Policy
	world  *world
	// tree has the audits of all sessions.
	tree map[string]*audit
	timeBooks
	rewindBooks

	pending   map[string]*auditedMessage
	seen      map[string]bool
	delivered []string
	// unsummarised maps the messages that history must still hold to their seqs.
	unsummarised map[string]int64
	unanswered   []string
	calls        map[string]*auditedCall
	askers       map[string]string

	log       []event.Event
	discarded []int64
	history   history.History
	claiming  *event.StepStarted
	followups []*auditedMessage
	// rejectedDebounced says that a hook rejected a follow-up of this turn whose wait was over, for its neighbours too.
	rejectedDebounced bool
	lastClaimed       int
	paused, stopping  bool
	hasStep           bool
}

type auditedMessage struct {
	event.Placement
	event.Origin
	accepted int
	sender   string
	// queued is when it entered its queue, and heard when its sender last sent anything.
	queued, heard time.Time
	debounced     bool
	// heldIn is the turn that was open when it was held, or 0.
	heldIn int
}

type auditedCall struct {
	event.Call
	cleared      int
	mayStart     bool
	starts, ends int
	// startedAt and startedWhen are the place among all events, and the time, of its last start.
	startedAt   int
	startedWhen time.Time
	// disowned says that its worker said that its only start came to nothing.
	disowned bool
}

func (a *audit) require(holds bool, format string, args ...any) {
	if !holds {
		a.t.Fatalf("session "+a.id+": "+format, args...)
	}
}

func (a *audit) add(at int, e event.Event) {
	if _, delivery := e.Body.(*event.InboxDelivered); !delivery {
		a.endClaim()
	}
	a.addRewind(at, e)
	a.addToHistory(e)
	a.addInbox(at, e.Body)
	a.addCall(at, e.Body)
	a.addWait(e)
	a.addDeadline(e)
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		a.unanswered = append(a.unanswered, b.ID)
	case *event.StepReplied:
		if b.Cut == "" || b.Cut == event.CutByMaxTokens {
			a.unanswered = nil
		}
	case *event.CompactionFinished:
		for _, id := range a.unanswered {
			a.require(a.unsummarised[id] != 0, "message %s was summarised before it was answered", id)
		}
	case *event.HistoryRedacted:
		a.require(!slices.Contains(a.delivered, b.ID) || a.unsummarised[b.ID] != 0 || a.isRewound(b.ID), "a summary of the redacted message %s stands", b.ID)
	case *event.HistoryRewound:
		a.checkRepeated()
	case *event.SessionPaused:
		a.paused = true
	case *event.SessionResumed:
		a.paused = false
	case *event.TurnStopping:
		a.stopping = true
	case *event.TurnStarted:
		a.require(!a.paused, "a turn started while paused")
		a.require(b.Resumes || a.count(func(m *auditedMessage) bool { return m.Mode != event.Inject && !m.Held && m.Original == nil }) > 0, "a turn started with nothing to wake it")
	case *event.StepStarted:
		a.require(!a.paused && !a.stopping, "a step opened while paused or stopping")
		a.claiming, a.followups, a.lastClaimed, a.hasStep = b, nil, -1, true
	case *event.TurnEnded:
		a.stopping = false
		nothingWakes := !a.hasStep && a.count(func(m *auditedMessage) bool {
			return m.Mode != event.Followup && m.Mode != event.Inject && !m.Held && m.Original == nil
		}) == 0
		a.hasStep, a.rejectedDebounced = false, false
		a.require(b.Outcome != event.Completed || a.forNextStep() == 0 || nothingWakes, "turn %d completed over an unread steer or inject", b.Turn)
		for id, c := range a.calls {
			a.require(c.ends == 1, "turn %d ended and call %s has %d results", b.Turn, id, c.ends)
		}
	}
}

// addToHistory folds the whole log, with every compaction that stands in its turn.
func (a *audit) addToHistory(e event.Event) {
	a.log = append(a.log, e)
	events := a.log[e.Seq-1:]
	if b, is := e.Body.(*event.HistoryRedacted); is && len(b.Discarded) > 0 {
		a.discarded = append(a.discarded, b.Discarded...)
		a.history, events = history.History{}, a.log
	} else if _, is := e.Body.(*event.HistoryRewound); is {
		a.history, events = history.History{}, a.log
	}
	for _, next := range events {
		switch b := next.Body.(type) {
		case *event.InboxDelivered:
			if a.unsummarised[b.ID] = next.Seq; a.isRewound(b.ID) {
				delete(a.unsummarised, b.ID)
			}
		case *event.CompactionFinished:
			if !slices.Contains(a.discarded, next.Seq) {
				a.history.Base.Summary = next.Seq
				maps.DeleteFunc(a.unsummarised, func(_ string, seq int64) bool { return seq <= b.Through })
			}
		}
		a.history.Add(next)
	}
}

func (a *audit) addInbox(at int, body event.Body) {
	leave := func(id string) *auditedMessage {
		m := a.pending[id]
		a.require(m != nil, "message %s left the inbox twice", id)
		delete(a.pending, id)
		return m
	}
	switch b := body.(type) {
	case *event.InboxAccepted:
		a.require(!a.seen[b.ID], "message %s was accepted twice", b.ID)
		a.seen[b.ID], a.pending[b.ID] = true, &auditedMessage{Placement: b.Placement, Origin: b.Origin, accepted: at, sender: b.Sender}
	case *event.InboxDue:
		m := a.pending[b.ID]
		a.require(!m.DeliverAt.IsZero() && !a.log[len(a.log)-1].Time.Before(m.DeliverAt), "message %s fell due early or twice", b.ID)
		m.DeliverAt, m.accepted = time.Time{}, at
	case *event.InboxPlaced:
		a.pending[b.ID].Placement = b.Placement
	case *event.InboxHeld:
		for _, id := range b.IDs {
			a.pending[id].Held = true
		}
	case *event.InboxReleased:
		for _, id := range b.IDs {
			a.pending[id].Held = false
		}
	case *event.InboxCancelled:
		leave(b.ID)
	case *event.InboxRejected:
		a.rejectedDebounced = leave(b.ID).debounced || a.rejectedDebounced
	case *event.InboxDelivered:
		m := leave(b.ID)
		a.require(a.claiming != nil && m.accepted > a.lastClaimed, "message %s entered history out of order", b.ID)
		a.require(m.DeliverAt.IsZero(), "message %s was delivered before it fell due", b.ID)
		if m.Mode == event.Followup {
			a.followups = append(a.followups, m)
			first := a.followups[0]
			mayShare := m.Debounce > 0 && first.Debounce > 0 && m.sender == first.sender
			a.require(!m.Held && b.Step == 1 && (m == first || mayShare), "follow-up %s did not wait for its own turn", b.ID)
		}
		a.delivered, a.lastClaimed = append(a.delivered, b.ID), m.accepted
	}
}

func (a *audit) addCall(at int, body event.Body) {
	switch b := body.(type) {
	case *event.StepReplied:
		for _, c := range b.Calls {
			a.require(b.Cut == "" || b.Cut == event.CutBySteer && !slices.Contains(a.policy.Gated, c.Effect), "a cut reply kept the call %s", c.ID)
			a.require(a.calls[c.ID] == nil, "the call id %s was used twice", c.ID)
			a.calls[c.ID] = &auditedCall{Call: c, cleared: -1, mayStart: true}
		}
	case *event.EffectProposed:
		a.require(a.calls[b.Call.ID] == nil, "the effect %s was proposed twice", b.Call.ID)
		a.calls[b.Call.ID] = &auditedCall{Call: b.Call, cleared: -1, mayStart: true}
	case *event.QuestionOpened:
		if b.Session == a.id {
			a.askers[b.ID] = b.Call
			// A call that asks has given way, and is started again with the answer.
			a.calls[b.Call].mayStart = a.calls[b.Call].mayStart || b.Kind != event.ApprovalQuestion
		}
	case *event.QuestionClosed:
		if c := a.calls[a.askers[b.ID]]; c != nil && b.Resolution == event.Answered && b.Approve != nil && *b.Approve {
			c.cleared = at
		}
	case *event.CallStarted:
		a.checkStart(a.calls[b.Call], b.Approval != "")
		a.calls[b.Call].startedAt, a.calls[b.Call].startedWhen = at, a.log[len(a.log)-1].Time
	case *event.CallFinished:
		c := a.calls[b.Call]
		// A worker's "not started" is logged as cancelled, with nothing to check, if a person asked for that.
		cameToNothing := b.Status == event.CallNotStarted || b.Status == event.CallCancelled && !b.Check
		c.ends, c.disowned = c.ends+1, cameToNothing && c.starts == 1
		a.require(c.ends == 1, "call %s has two results", c.ID)
		a.require(b.Status != event.CallCompleted || c.starts > 0, "call %s completed without starting", c.ID)
		a.require(b.Status != event.CallSkipped || c.starts == 0, "call %s began, and is called skipped", c.ID)
	}
}

func (a *audit) checkStart(c *auditedCall, standing bool) {
	a.require(!a.stopping && c.ends == 0, "call %s started after a stop or after its result", c.ID)
	a.require(c.mayStart || c.Effect == event.Read || c.Effect == event.Idempotent, "the %s call %s started twice", c.Effect, c.ID)
	a.require(!c.Approval || a.policy.AutoApprove || c.cleared >= 0 || standing || c.starts > 0, "call %s started without its approval", c.ID)
	c.mayStart = false
	c.starts++
}

// count leaves out the messages that are scheduled.
func (a *audit) count(which func(*auditedMessage) bool) (n int) {
	for _, m := range a.pending {
		if m.DeliverAt.IsZero() && which(m) {
			n++
		}
	}
	return n
}

func (a *audit) forNextStep() int {
	return a.count(func(m *auditedMessage) bool { return m.Mode != event.Followup })
}

// endClaim checks the request that a step has just been opened for.
func (a *audit) endClaim() {
	if a.claiming == nil {
		return
	}
	a.claiming = nil
	a.require(a.forNextStep() == 0, "a step left a steer or an inject behind")
	a.require(len(a.followups) == 0 || a.rejectedDebounced || slices.ContainsFunc(a.followups, func(m *auditedMessage) bool { return m.Debounce == 0 || m.debounced }),
		"a step claimed follow-ups that were still waiting for their sender")
	entries := a.history.Entries
	a.require(len(entries) > 0 && entries[len(entries)-1].Role != event.AssistantRole, "a request is empty or ends on the assistant")
	a.checkRequest(entries)
	var said []string
	for i := 0; i < len(entries); i++ {
		a.require(entries[i].Role != event.ToolRole, "a result follows no call")
		a.require(entries[i].Mode != event.Notify || entries[i].Role == event.NoticeRole, "a notify is shown as a user's words")
		if entries[i].Message != "" && entries[i].Turn != 0 {
			said = append(said, entries[i].Message)
		}
		for _, c := range entries[i].Calls {
			i++
			a.require(i < len(entries) && entries[i].Role == event.ToolRole && entries[i].Call == c.ID, "call %s is not followed by its result", c.ID)
		}
	}
	want := slices.DeleteFunc(slices.Clone(a.delivered), func(id string) bool { return a.unsummarised[id] == 0 })
	a.require(slices.Equal(said, want), "history has %v, and should have %v", said, want)
}

// compare holds the machine's state against the audit, and against a replay
// that passes through a snapshot half way.
func (a *audit) compare(w *world, s *session) {
	view, err := decide(w, a.id, machine.GetSession{})
	a.require(err == nil && len(view.Inbox) == len(a.pending), "the inbox has %d messages, and the log %d: %v", len(view.Inbox), len(a.pending), err)
	a.compareTimers(s.state)
	a.compareOverview(view)
	for id := range a.seen {
		r, err := decide(w, a.id, machine.GetReceipt{ID: id})
		a.require(err == nil, "message %s is lost: %v", id, err)
		a.require((r.State == event.MessagePending) == (a.pending[id] != nil), "message %s is %s, against the log", id, r.State)
		a.require((r.Turn != 0) == slices.Contains(a.delivered, id), "message %s is %s, against history", id, r.State)
		a.require(r.Rewound == a.isRewound(id), "message %s has rewound=%t", id, r.Rewound)
	}
	rebuilt := fold(s.log, s.state.Base()).Entries
	a.require(asJSON(rebuilt) == asJSON(a.history.Entries), "history rebuilt from the last compaction is\n%s\nand not\n%s", asJSON(rebuilt), asJSON(a.history.Entries))
	replayed := &machine.State{ID: a.id, Log: s.state.Log}
	for i, e := range s.log {
		if i == len(s.log)/2 {
			replayed = roundTrip(replayed)
		}
		replayed.Apply(e)
	}
	a.require(asJSON(replayed) == asJSON(s.state), "a replay gives\n%s\nand not\n%s", asJSON(replayed), asJSON(s.state))
}
