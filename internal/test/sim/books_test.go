package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/store"
)

// A book is what has been stored of one session. It is kept from the commits
// alone, without the machine, and everything that leaves a node is held to it.
type book struct {
	id   string
	head store.Head
	// wakeAt is that of the last head that was checked, and wakeSet is when it was stored, by the world's clock.
	wakeAt, wakeSet time.Time
	events          [][]byte
	// commits has the number of the transaction that stored each event.
	commits []int

	messages map[string]*message
	accepted []*message
	// delivered lists the messages of people that the model was given.
	delivered []string
	calls     map[string]*call
	// questions has those that are open, and resolved the others.
	questions []event.Question
	resolved  map[string]event.Resolution
	stops     map[string]bool
	replies   map[string]bool
	retries   map[string]bool
	// changes has what a reader of changes must get.
	changes []event.FleetChange

	// owed has the steers that the session must read, and read those that it has.
	owed []*steer
	read map[event.MessageRef]reading
	// redacted has the text that stands in for each redacted message.
	redacted map[string]string
	standing map[string]event.Approval
	// gated and cutting are about the latest step.
	gated, cutting bool

	history history.History
	// folded has the events of history, and discarded the compactions that no longer stand.
	folded    []event.Event
	discarded []int64
	// unasked has the history of each step that no model has been sent.
	unasked [][]event.Entry
	// rebuilt is history as it stood after the latest redaction that discarded a summary.
	rebuilt  []event.Entry
	claiming bool
	// followups has those that the step being booked has claimed.
	followups []*message
	steps     map[[2]int]bool

	past
	asides    map[string]*aside
	openAside string

	// runner wrote the present lease.
	runner                   *node
	turn, ended, compactions int
	paused, stopping, closed bool
	// outcome is that of the last turn, unless one is open.
	outcome event.Outcome
}

// A moment orders the events of one log by seq, and of two by commit.
type moment struct {
	commit int
	seq    int64
}

type message struct {
	event.Placement
	event.Origin
	id        string
	seq       int64
	changed   moment
	changedBy string
	wordings  []string
	sender    string
	// queued is when it entered its queue, and heard when its sender last sent anything.
	queued, heard time.Time
	debounced     bool
	// state is pending, delivered or cancelled.
	state event.MessageState
	// withdrawn says that a client was told of its cancellation.
	withdrawn bool
	// camePaused says that its session was paused when it was accepted.
	camePaused bool
	// steer is nil unless it stands as one, and for a copy.
	steer *steer
	// voided is the last commit in which a wording of it stopped being a steer.
	voided int
}

func (m *message) text() string { return m.wordings[len(m.wordings)-1] }

type call struct {
	event.Call
	handover
	approval *approval
	// expired says that a question of it has.
	expired bool
	// child is the subagent, for a delegation.
	child        string
	detached     bool
	starts, runs int
	key          string
	// started and startedWhen are of its last start.
	started     moment
	startedWhen time.Time
	result      *event.CallFinished
}

func (w *world) book(id string) *book {
	if w.books[id] == nil {
		w.books[id] = &book{
			id: id, messages: map[string]*message{}, calls: map[string]*call{},
			resolved: map[string]event.Resolution{}, stops: map[string]bool{}, retries: map[string]bool{},
			replies: map[string]bool{}, steps: map[[2]int]bool{},
			read: map[event.MessageRef]reading{}, redacted: map[string]string{}, standing: map[string]event.Approval{},
			past: past{rewinds: map[string]*event.HistoryRewound{}, copiedCalls: map[string]bool{}}, asides: map[string]*aside{},
		}
	}
	return w.books[id]
}

func (b *book) pending(which func(*message) bool) bool {
	return slices.ContainsFunc(b.accepted, func(m *message) bool { return m.state == event.MessagePending && which(m) })
}

// audit books a transaction that has been stored.
func (w *world) audit(writer *node, tx []store.Write) {
	w.commits++
	for _, write := range tx {
		if len(write.Events) == 0 {
			continue
		}
		b := w.book(write.Head.ID)
		b.head = write.Head
		for _, data := range write.Events {
			var e event.Event
			err := e.UnmarshalJSON(data)
			b.events, b.commits = append(b.events, data), append(b.commits, w.commits)
			if !w.require(err == nil && e.Seq == int64(len(b.events)), "%s: event %d is stored as %s", b.id, len(b.events), data) {
				return
			}
			w.course = append(w.course, taken{at: w.now(), label: "    " + b.id + " " + e.Body.Type(), event: data})
			w.reached[e.Body.Type()]++
			if _, delivery := e.Body.(*event.InboxDelivered); !delivery {
				w.endClaim(b)
			}
			at := moment{w.commits, e.Seq}
			w.auditRewind(b, writer, at, e)
			w.auditAside(b, e)
			b.addToHistory(e)
			w.auditTurn(b, writer, e.Body)
			w.auditInbox(b, at, e)
			w.auditTimers(b, e)
			w.auditDeferral(b, e)
			b.auditChange(e)
			w.auditCall(b, writer, at, e.Body)
			w.auditGate(b, at, e.Body)
			w.react(b, e.Body)
		}
		w.endClaim(b)
		w.afterCommit(func() { w.checkHead(b) })
	}
	for _, check := range w.deferred {
		check()
	}
	w.deferred = nil
	w.spreadSteers()
}

func forNextStep(m *message) bool { return m.Mode != event.Followup && !m.isScheduled() }

func (w *world) endClaim(b *book) {
	if b.claiming {
		b.claiming, b.unasked = false, append(b.unasked, slices.Clip(b.history.Entries))
		w.require(!b.pending(forNextStep), "%s: a step left a steer or an inject behind", b.id)
		w.checkFollowups(b)
		w.checkHistory(b, b.history.Entries, int64(len(b.folded)), b.redacted)
	}
}

func (w *world) auditTurn(b *book, writer *node, body event.Body) {
	switch e := body.(type) {
	case *event.SessionPaused:
		b.paused = true
	case *event.SessionResumed:
		b.paused = false
	case *event.SessionClosed:
		b.closed = true
	case *event.StopRequested:
		w.require(!b.stops[e.ID], "%s: stop %s was carried out twice", b.id, e.ID)
		b.stops[e.ID] = true
	case *event.CompactionStarted:
		b.compactions++
	case *event.LeaseTaken:
		b.runner = writer
	case *event.LeaseEnded:
		b.runner = nil
		w.reached["a lease "+string(e.Reason)]++
	case *event.TurnStarted:
		w.require(b.turn == b.ended && e.Turn == b.turn+1 && !b.paused, "%s: turn %d started out of turn", b.id, e.Turn)
		b.turn = e.Turn
	case *event.TurnStopping:
		b.stopping = true
	case *event.StepStarted:
		w.require(writer == b.runner, "%s: %s opened a step without the lease", b.id, writer)
		w.require(!b.paused && !b.stopping, "%s: a step opened while paused or stopping", b.id)
		b.claiming, b.steps[[2]int{e.Turn, e.Step}] = true, true
	case *event.StepReplied:
		w.require(writer == b.runner, "%s: %s stored a reply without the lease", b.id, writer)
	case *event.TurnEnded:
		b.ended, b.stopping, b.runner = e.Turn, false, nil
		// A copy, an inject and a held message start no work, so they keep no turn open whose own message was withdrawn.
		unread := b.pending(func(m *message) bool {
			return forNextStep(m) && (m.Original == nil && m.Mode != event.Inject && !m.Held || b.steps[[2]int{e.Turn, 1}])
		})
		w.require(e.Outcome != event.Completed || !unread, "%s: turn %d completed over an unread steer or inject", b.id, e.Turn)
		w.require(e.Outcome != event.Failed || slices.ContainsFunc(excuses, func(excuse string) bool { return strings.Contains(e.Reason, excuse) }),
			"%s: turn %d failed through no fault of the model's: %s", b.id, e.Turn, e.Reason)
		for _, c := range b.calls {
			w.require(c.result != nil, "%s: turn %d ended, and call %s has no result", b.id, e.Turn, c.ID)
		}
	}
}

// excuses are in the reasons for which a turn may fail here.
var excuses = []string{"refused", "busy", "context window", "crashes in a row"}

func (w *world) auditInbox(b *book, at moment, stored event.Event) {
	body := stored.Body
	var touched []*message
	pending := func(id string) *message {
		m := b.messages[id]
		if !w.require(m != nil && m.state == event.MessagePending, "%s: %s of message %s, which is not pending", b.id, body.Type(), id) {
			return &message{wordings: []string{""}}
		}
		touched = append(touched, m)
		return m
	}
	switch e := body.(type) {
	case *event.InboxAccepted:
		w.require(b.messages[e.ID] == nil, "%s: message %s was accepted twice", b.id, e.ID)
		m := &message{
			Placement: e.Placement, Origin: e.Origin, id: e.ID, seq: at.seq, changed: at, changedBy: e.Sender, sender: e.Sender,
			wordings: []string{e.Text}, state: event.MessagePending, camePaused: b.paused,
		}
		b.messages[e.ID], b.accepted, touched = m, append(b.accepted, m), append(touched, m)
	case *event.InboxDue:
		m := pending(e.ID)
		w.checkFiring(b, "message "+e.ID, m.DeliverAt, stored.Time)
		m.DeliverAt, m.changed, m.changedBy, m.queued, m.heard = time.Time{}, at, "", stored.Time, stored.Time
	case *event.InboxPlaced:
		m := pending(e.ID)
		m.Placement, m.changed, m.changedBy = e.Placement, at, e.Editor
	case *event.InboxReworded:
		m := pending(e.ID)
		m.wordings, m.changed, m.changedBy = append(m.wordings, e.Text), at, e.Editor
	case *event.InboxHeld:
		for _, id := range e.IDs {
			pending(id).Held = true
		}
	case *event.InboxReleased:
		for _, id := range e.IDs {
			pending(id).Held = false
		}
	case *event.InboxCancelled:
		m := pending(e.ID)
		m.state = event.MessageCancelled
	case *event.InboxDelivered:
		m := pending(e.ID)
		w.require(e.Text == m.text(), "%s: message %s was delivered as %q", b.id, e.ID, e.Text)
		m.state = event.MessageDelivered
		if m.Author == "" && m.Mode != event.Notify {
			b.delivered = append(b.delivered, e.ID)
		}
	}
	for _, m := range touched {
		w.trackSteer(b, m)
	}
}

func (w *world) auditCall(b *book, writer *node, at moment, body event.Body) {
	switch e := body.(type) {
	case *event.StepReplied:
		for _, c := range e.Calls {
			w.require(b.calls[c.ID] == nil && !b.replies[e.Text], "%s: the reply with call %s was stored twice", b.id, c.ID)
			b.calls[c.ID] = &call{Call: c}
		}
		b.replies[e.Text] = true
	case *event.QuestionOpened:
		b.questions = append(b.questions, e.Question)
	case *event.QuestionClosed:
		i := slices.IndexFunc(b.questions, func(q event.Question) bool { return q.ID == e.ID })
		if !w.require(i >= 0, "%s: question %s was closed twice", b.id, e.ID) {
			return
		}
		if q := b.questions[i]; q.Session == b.id && e.Approve != nil && *e.Approve {
			given := *w.approvals[e.Reason]
			given.stored = at
			b.calls[q.Call].approval = &given
			if e.Skipped {
				w.reached["an approval that missed a steer"]++
				w.require(b.pending(func(m *message) bool {
					return isSteer(m) && (m.Original != nil || m.changed.commit == at.commit || !given.covers(b, m))
				}), "%s: call %s was skipped, and its approver had seen every steer", b.id, q.Call)
			}
		}
		b.questions, b.resolved[e.ID] = slices.Delete(b.questions, i, i+1), e.Resolution
	case *event.CallDelegated:
		b.calls[e.Call].child = e.Session
	case *event.CallDetached:
		b.calls[e.Call].detached = true
	case *event.CallCancelling:
		if e.ByModel {
			w.reached["a call cancelled by its model"]++
		}
	case *event.CallFinished:
		c := b.calls[e.Call]
		w.require(c.result == nil, "%s: call %s has two results", b.id, c.ID)
		w.require(e.Status != event.CallCompleted || c.runs > 0, "%s: call %s completed without running", b.id, c.ID)
		w.require(e.Status != event.CallFailed || slices.Contains(fallible, c.Tool), "%s: call %s failed, and its tool never does: %s", b.id, c.ID, e.Output)
		c.result = e
		w.reached["a call "+string(e.Status)]++
	case *event.CallStarted:
		c := b.calls[e.Call]
		c.starts, c.started, c.startedWhen = c.starts+1, at, b.folded[at.seq-1].Time
		w.require(writer == b.runner, "%s: %s started call %s without the lease", b.id, writer, c.ID)
		w.require(!b.stopping && c.result == nil, "%s: call %s started after a stop or its result", b.id, c.ID)
		w.require(c.Approval == (c.Tool == "deploy"), "%s: call %s is stored with the wrong need for approval", b.id, c.ID)
	}
}

// addToHistory folds the whole log, with every compaction that stands in its turn.
func (b *book) addToHistory(e event.Event) {
	b.folded = append(b.folded, e)
	events := b.folded[len(b.folded)-1:]
	if redacted, is := e.Body.(*event.HistoryRedacted); is && len(redacted.Discarded) > 0 {
		b.discarded = append(b.discarded, redacted.Discarded...)
		b.history, events = history.History{}, b.folded
		defer func() { b.rebuilt = slices.Clip(b.history.Entries) }()
	} else if _, is := e.Body.(*event.HistoryRewound); is {
		b.history, events = history.History{}, b.folded
	}
	for _, next := range events {
		if _, is := next.Body.(*event.CompactionFinished); is && !slices.Contains(b.discarded, next.Seq) {
			b.history.Base.Summary = next.Seq
		}
		b.history.Add(next)
	}
}
