package sim

import (
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/store"
)

// A book is what has been stored of one session. It is kept from the commits
// alone, without the machine, and everything that leaves a node is held to it.
type book struct {
	id     string
	head   store.Head
	events [][]byte

	messages  map[string]*message
	accepted  []*message
	delivered []string
	calls     map[string]*call
	// questions has those that are open, and resolved the others.
	questions []event.Question
	resolved  map[string]event.Resolution
	stops     map[string]bool
	replies   map[string]bool

	history history.History
	// unasked has the history of each step that no model has been sent.
	unasked  [][]event.Entry
	claiming bool
	steps    map[[2]int]bool

	// runner wrote the present lease.
	runner                   *node
	turn, ended, compactions int
	paused, stopping, closed bool
}

// A moment orders the events of one log by seq, and of two by commit.
type moment struct {
	commit int
	seq    int64
}

type message struct {
	event.Placement
	id       string
	seq      int64
	changed  moment
	wordings []string
	// state is pending, delivered or cancelled.
	state event.MessageState
	// withdrawn says that a client was told of its cancellation.
	withdrawn bool
}

type call struct {
	event.Call
	approved     moment
	starts, runs int
	key          string
	result       *event.CallFinished
}

func (w *world) book(id string) *book {
	if w.books[id] == nil {
		w.books[id] = &book{
			id: id, messages: map[string]*message{}, calls: map[string]*call{},
			resolved: map[string]event.Resolution{}, stops: map[string]bool{},
			replies: map[string]bool{}, steps: map[[2]int]bool{},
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
	gated := map[*call]*book{}
	for _, write := range tx {
		if len(write.Events) == 0 {
			continue
		}
		b := w.book(write.Head.ID)
		b.head = write.Head
		for _, data := range write.Events {
			var e event.Event
			err := e.UnmarshalJSON(data)
			b.events = append(b.events, data)
			if !w.require(err == nil && e.Seq == int64(len(b.events)), "%s: event %d is stored as %s", b.id, len(b.events), data) {
				return
			}
			w.course = append(w.course, taken{at: w.now(), label: "    " + b.id + " " + e.Body.Type(), event: data})
			w.reached[e.Body.Type()]++
			if _, delivery := e.Body.(*event.InboxDelivered); !delivery {
				w.endClaim(b)
			}
			b.history.Add(e)
			at := moment{w.commits, e.Seq}
			w.auditTurn(b, writer, e.Body)
			w.auditInbox(b, at, e.Body)
			if c := w.auditCall(b, writer, at, e.Body); c != nil {
				gated[c] = b
			}
		}
		w.endClaim(b)
	}
	for c, b := range gated {
		for id, above := range w.books {
			w.require(!strings.HasPrefix(b.id, id+"~") || !above.pending(func(m *message) bool {
				return m.Mode == event.Steer && m.changed.commit > c.approved.commit && m.changed.commit < w.commits
			}), "%s: call %s started over an unread steer in %s", b.id, c.ID, id)
		}
	}
}

func forNextStep(m *message) bool { return m.Mode != event.Followup }

func (w *world) endClaim(b *book) {
	if b.claiming {
		b.claiming, b.unasked = false, append(b.unasked, slices.Clip(b.history.Entries))
		w.require(!b.pending(forNextStep), "%s: a step left a steer or an inject behind", b.id)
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
		w.require(e.Outcome != event.Completed || !b.pending(forNextStep), "%s: turn %d completed over an unread steer or inject", b.id, e.Turn)
		w.require(e.Outcome != event.Failed || slices.ContainsFunc(excuses, func(excuse string) bool { return strings.Contains(e.Reason, excuse) }),
			"%s: turn %d failed through no fault of the model's: %s", b.id, e.Turn, e.Reason)
		for _, c := range b.calls {
			w.require(c.result != nil, "%s: turn %d ended, and call %s has no result", b.id, e.Turn, c.ID)
		}
	}
}

// excuses are in the reasons for which a turn may fail here.
var excuses = []string{"refused", "busy", "context window", "crashes in a row"}

func (w *world) auditInbox(b *book, at moment, body event.Body) {
	pending := func(id string) *message {
		m := b.messages[id]
		if !w.require(m != nil && m.state == event.MessagePending, "%s: %s of message %s, which is not pending", b.id, body.Type(), id) {
			return &message{wordings: []string{""}}
		}
		return m
	}
	switch e := body.(type) {
	case *event.InboxAccepted:
		w.require(b.messages[e.ID] == nil, "%s: message %s was accepted twice", b.id, e.ID)
		m := &message{Placement: e.Placement, id: e.ID, seq: at.seq, changed: at, wordings: []string{e.Text}, state: event.MessagePending}
		b.messages[e.ID], b.accepted = m, append(b.accepted, m)
	case *event.InboxPlaced:
		m := pending(e.ID)
		m.Placement, m.changed = e.Placement, at
	case *event.InboxReworded:
		m := pending(e.ID)
		m.wordings, m.changed = append(m.wordings, e.Text), at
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
		w.require(e.Text == m.wordings[len(m.wordings)-1], "%s: message %s was delivered as %q", b.id, e.ID, e.Text)
		m.state, b.delivered = event.MessageDelivered, append(b.delivered, e.ID)
	}
}

// auditCall returns the call that the event starts, if the gate applies to it.
func (w *world) auditCall(b *book, writer *node, at moment, body event.Body) *call {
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
			return nil
		}
		if q := b.questions[i]; q.Session == b.id && e.Approve != nil && *e.Approve {
			b.calls[q.Call].approved = at
		}
		b.questions, b.resolved[e.ID] = slices.Delete(b.questions, i, i+1), e.Resolution
	case *event.CallFinished:
		c := b.calls[e.Call]
		w.require(c.result == nil, "%s: call %s has two results", b.id, c.ID)
		w.require(e.Status != event.CallCompleted || c.runs > 0, "%s: call %s completed without running", b.id, c.ID)
		w.require(e.Status != event.CallFailed || c.Tool == "delegate", "%s: call %s failed, and its tool never does: %s", b.id, c.ID, e.Output)
		c.result = e
		w.reached["a call "+string(e.Status)]++
	case *event.CallStarted:
		c := b.calls[e.Call]
		c.starts++
		w.require(writer == b.runner, "%s: %s started call %s without the lease", b.id, writer, c.ID)
		w.require(!b.stopping && c.result == nil, "%s: call %s started after a stop or its result", b.id, c.ID)
		w.require(c.Tool != "deploy" || c.approved.seq > 0, "%s: call %s started without approval", b.id, c.ID)
		if c.Effect != event.Read {
			unread := b.pending(func(m *message) bool { return m.Mode == event.Steer && m.changed.seq > c.approved.seq })
			w.require(!unread, "%s: the %s call %s started over an unread steer", b.id, c.Effect, c.ID)
			return c
		}
	}
	return nil
}
