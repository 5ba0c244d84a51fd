package machine_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// timeBooks is the part of a session's audit that is about what waits for a time, for a
// result or for a person: nothing fires early, twice or never, and the overview tells of it.
type timeBooks struct {
	// questions and deferred have the open ones, the subagents' too.
	questions map[string]event.Question
	deferred  map[event.MessageRef]event.DeferredCall
	// expired has the calls whose question expired, and answered those whose result came.
	expired  map[string]bool
	answered map[event.MessageRef]bool
	retries  map[string]bool
	// turn is the open turn or 0, and outcome is that of the last if none is open.
	turn    int
	outcome event.Outcome
}

func newTimeBooks() timeBooks {
	return timeBooks{
		questions: map[string]event.Question{}, deferred: map[event.MessageRef]event.DeferredCall{},
		expired: map[string]bool{}, answered: map[event.MessageRef]bool{}, retries: map[string]bool{},
	}
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func hasCome(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

// isDebouncing reports whether a message is in the queue and still waits for its sender.
func (m *auditedMessage) isDebouncing() bool {
	return m.Debounce > 0 && !m.debounced && !m.Held && m.DeliverAt.IsZero()
}

func (m *auditedMessage) longestWait() time.Time { return m.queued.Add(5 * seconds(m.Debounce)) }

// addWait follows addInbox, so the event's messages are already booked.
func (a *audit) addWait(e event.Event) {
	switch b := e.Body.(type) {
	case *event.InboxAccepted:
		a.pending[b.ID].queued = e.Time
		for _, m := range a.pending {
			if m.sender == b.Sender && b.Mode != event.Notify && b.DeliverAt.IsZero() {
				m.heard = e.Time
			}
		}
	case *event.InboxDue:
		a.pending[b.ID].queued, a.pending[b.ID].heard = e.Time, e.Time
	case *event.InboxDebounced:
		quiet, capped := true, false
		for _, id := range b.IDs {
			m := a.pending[id]
			quiet, capped = quiet && hasCome(m.heard.Add(seconds(m.Debounce)), e.Time), capped || hasCome(m.longestWait(), e.Time)
		}
		a.require(quiet || capped, "the debounce of %v ended early", b.IDs)
		a.require(a.pending[b.IDs[0]].isDebouncing(), "the debounce of %v ended twice", b.IDs)
		for _, id := range b.IDs {
			a.pending[id].debounced = true
		}
	case *event.InboxHeld:
		for _, id := range b.IDs {
			a.require(a.pending[id].DeliverAt.IsZero(), "the scheduled message %s was held", id)
			a.pending[id].heldIn = a.turn
		}
	case *event.InboxReleased:
		for _, id := range b.IDs {
			a.pending[id].heldIn = 0
		}
	case *event.InboxPlaced:
		if !b.Held {
			a.pending[b.ID].heldIn = 0
		}
	case *event.StopRequested:
		for _, id := range b.Cancelled {
			a.require(a.pending[id].Mode != event.Notify, "a stop cancelled the notify %s", id)
		}
	case *event.TurnStarted:
		if b.Retry != "" {
			a.require(!a.retries[b.Retry], "retry %s opened two turns", b.Retry)
			a.require(slices.Contains([]event.Outcome{event.Failed, event.MaxSteps, event.MaxTokens}, a.outcome), "a turn that was %s was retried", a.outcome)
			a.require(a.count(func(m *auditedMessage) bool { return m.heldIn == b.Turn-1 }) == 0, "a retry left messages held that its turn had held")
			a.retries[b.Retry] = true
		}
		a.turn, a.outcome = b.Turn, ""
	case *event.TurnEnded:
		a.turn, a.outcome = 0, b.Outcome
	}
}

func (a *audit) addDeadline(e event.Event) {
	switch b := e.Body.(type) {
	case *event.QuestionOpened:
		a.questions[b.ID] = b.Question
		a.require(a.policy.QuestionTimeout == 0 || !b.Expires.IsZero(), "question %s has no deadline", b.ID)
	case *event.QuestionClosed:
		q, open := a.questions[b.ID]
		a.require(open, "question %s was closed twice", b.ID)
		a.require(b.Resolution == event.Withdrawn || hasCome(q.Expires, e.Time) == (b.Resolution == event.Expired),
			"question %s was %s at %v, and its deadline is %v", b.ID, b.Resolution, e.Time, q.Expires)
		if delete(a.questions, b.ID); b.Resolution == event.Expired && q.Session == a.id {
			a.expired[q.Call] = true
		}
	case *event.CallStarted:
		a.require(!a.expired[b.Call], "call %s started after its question had expired", b.Call)
	case *event.CallFinished:
		a.require(b.Status != event.CallExpired || a.expired[b.Call], "call %s is called expired, and no question of it is", b.Call)
		ref := event.MessageRef{Session: a.id, ID: b.Call}
		_, awaited := a.deferred[ref]
		a.require(b.Status != event.CallDeferred || awaited != a.answered[ref], "the deferred call %s must either be awaited or have its result", b.Call)
	case *event.DeferralOpened:
		ref := event.MessageRef{Session: b.Session, ID: b.ID}
		_, open := a.deferred[ref]
		a.require(!open && !a.answered[ref], "call %s was deferred twice, or after its result", b.ID)
		a.deferred[ref] = b.DeferredCall
	case *event.DeferralResolved:
		ref := event.MessageRef{Session: b.Session, ID: b.Call}
		call, open := a.deferred[ref]
		a.require(!a.answered[ref] && (open || b.Digest != ""), "call %s became %s, and was no longer awaited", b.Call, b.Status)
		a.require(b.Status != event.CallUnknown || hasCome(call.Expires, e.Time), "call %s timed out early", b.Call)
		if b.Session == a.id && b.Digest != "" {
			a.require(b.Late == (!open && a.calls[b.Call].ends > 0), "the result of call %s has late=%t", b.Call, b.Late)
		}
		delete(a.deferred, ref)
		a.answered[ref] = b.Digest != ""
	}
}

// compareTimers demands that what has fallen due has fired, and that the session will be
// woken for the rest.
func (a *audit) compareTimers(s *machine.State) {
	var times []time.Time
	for _, m := range a.pending {
		times = append(times, m.DeliverAt)
	}
	for _, q := range a.questions {
		if q.Session == a.id {
			times = append(times, q.Expires)
		}
	}
	for _, call := range a.deferred {
		if call.Session == a.id {
			times = append(times, call.Expires)
		}
	}
	// Books that know nothing of the queue's order can bound a debounce only by the longest.
	var longest time.Time
	for _, m := range a.pending {
		if m.isDebouncing() && m.longestWait().After(longest) {
			longest = m.longestWait()
		}
	}
	if a.turn == 0 && !a.paused && a.rewinding == nil && s.Lease == nil {
		times = append(times, longest)
	}
	now, wake := a.log[len(a.log)-1].Time, s.WakeAt()
	for _, at := range slices.DeleteFunc(times, time.Time.IsZero) {
		a.require(at.After(now), "what was due at %v has not fired at %v", at, now)
		a.require(hasCome(wake, at), "something is due at %v, and the session wakes at %v", at, wake)
	}
}

// compareOverview needs the audits of the whole tree, since a root tells of its subagents' pauses.
func (a *audit) compareOverview(view event.Session) {
	held := 0
	for _, m := range a.pending {
		if m.Held {
			held++
		}
	}
	outcome := a.outcome
	if a.rewinding != nil {
		outcome = ""
	}
	attention := len(a.questions) > 0 || held > 0 || outcome == event.Failed
	deferred := map[event.MessageRef]event.DeferredCall{}
	for id, other := range a.tree {
		attention = attention || a.id == rootOf(id) && other.paused && !a.paused
		for ref, call := range other.deferred {
			if ref.Session == id && strings.HasPrefix(id+"~", a.id+"~") {
				deferred[ref] = call
			}
		}
	}
	a.require(view.Held == held && view.Attention == attention && view.Outcome == outcome,
		"the overview is %s, and should have held=%d attention=%t outcome=%q", asJSON(view.Overview), held, attention, outcome)
	listed := map[event.MessageRef]event.DeferredCall{}
	for _, call := range view.Deferred {
		listed[event.MessageRef{Session: call.Session, ID: call.ID}] = call
	}
	a.require(len(listed) == len(view.Deferred) && maps.Equal(listed, deferred), "it lists the deferred calls %v, and should list %v", view.Deferred, deferred)
}
