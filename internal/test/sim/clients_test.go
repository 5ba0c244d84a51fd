package sim

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// patience is how long a client waits before it tries another node.
const patience = 2 * time.Second

// request tries random nodes until one gives a final answer. That is either one of
// the refusals, or goes to told.
func request[R any](w *world, b *book, label string, do func(context.Context, *steerway.Session) (R, error), told func(R), refusals ...error) {
	label += " in " + b.id
	w.requests++
	var try func()
	try = func() {
		n := pick(w, w.nodes[:]...)
		rt := n.rt
		if rt == nil || n.life.Err() != nil {
			w.after(w.upTo(200*time.Millisecond), nil, "retry "+label, try)
			return
		}
		w.note(n, "  "+label)
		w.routines.Go(func() {
			ctx, cancel := context.WithTimeout(n.life, patience)
			defer cancel()
			result, err := do(ctx, rt.Session(b.id))
			w.mu.Lock()
			defer w.mu.Unlock()
			switch {
			case errors.Is(err, event.ErrUnavailable) || err != nil && errors.Is(err, ctx.Err()):
				w.post(nil, "retry "+label, 200*time.Millisecond, try)
				return
			case err == nil:
				told(result)
			default:
				w.require(slices.ContainsFunc(refusals, func(r error) bool { return errors.Is(err, r) }), "%s was refused: %v", label, err)
				if refusal, ok := errors.AsType[*event.Error](err); ok && refusal.Receipt != nil {
					w.checkReceipt(w.book(refusal.Receipt.Session), *refusal.Receipt)
				}
			}
			w.requests--
		})
	}
	try()
}

// act has a client do one thing to a session, which may be a subagent's.
func (w *world) act() {
	b := w.book(pick(w, w.roots...))
	if w.chance(0.25) {
		ids := slices.Sorted(maps.Keys(w.books))
		if w.chance(0.8) {
			ids = slices.DeleteFunc(ids, func(id string) bool { return w.books[id].closed })
		}
		b = w.books[pick(w, ids...)]
	}
	w.actOn(b)
}

// react has a client act soon after some events. Subagents and approvals last too
// briefly for clients that come at random times to meet them often.
func (w *world) react(b *book, body event.Body) {
	soon := func(p float64, do func()) {
		if !w.healed && w.chance(p) {
			w.after(w.upTo(200*time.Millisecond), nil, "client reacts", func() {
				if !w.healed {
					do()
				}
			})
		}
	}
	root, _, _ := strings.Cut(b.id, "~")
	switch e := body.(type) {
	case *event.CallDelegated:
		soon(0.4, func() { w.send(pick(w, b, w.book(root)), event.Steer) })
		soon(0.1, func() { w.control(w.book(e.Session), "pause", (*steerway.Session).Pause) })
	case *event.InboxAccepted:
		if e.Original != nil {
			soon(0.1, func() {
				home := w.book(e.Original.Session)
				w.change(home, home.messages[e.Original.ID], event.Edit{Text: new(w.newID("wording "))})
			})
		}
		if !e.DeliverAt.IsZero() && w.chance(0.4) { // someone acts just as it falls due
			w.after(w.delays[e.ID], nil, "client races a timer", func() {
				if !w.healed {
					pick(w, w.edit, w.cancel, w.stop)(b)
				}
			})
		}
	case *event.TurnEnded:
		if e.Outcome == event.Failed {
			soon(0.5, func() { w.retry(b) })
		}
	case *event.InboxRelayed:
		soon(0.4, func() { w.actOn(b) })
		soon(0.1, func() { w.redact(b, e.ID) })
	case *event.QuestionOpened:
		soon(0.2, func() { w.send(b, event.Steer) })
		soon(0.4, func() { w.actOn(b) })
	case *event.CompactionFinished, *event.DeferralOpened:
		soon(0.1, func() { w.goBack(w.book(root)) })
	case *event.RewindRequested:
		soon(0.4, func() { w.actOn(b) })
	case *event.ApprovalGranted:
		soon(0.3, func() { w.actOn(b) })
	}
}

func (w *world) actOn(b *book) {
	switch n := w.dice.IntN(100); {
	case len(b.questions) > 0 && w.chance(0.5):
		w.answer(b, pick(w, b.questions...))
	case b.paused && w.chance(0.5):
		w.control(b, "resume", (*steerway.Session).Resume)
	case len(b.standing) > 0 && w.chance(0.15):
		w.control(b, "clear approvals", func(s *steerway.Session, ctx context.Context) (event.Session, error) { return s.ClearApprovals(ctx) })
	case b.pending(isSteer) && w.chance(0.25):
		pick(w, w.edit, w.edit, w.cancel)(b)
	case b.head.Parent == "" && len(b.entered) > 0 && w.chance(0.1):
		w.goBack(b)
	case b.head.Seq > 0 && b.head.Agent != outside && w.chance(0.05):
		w.askAside(b)
	case n < 8 && b.head.Parent == "" && b.head.Seq > 0:
		pick(w, w.schedule, w.schedule, w.schedule, w.typeQuickly)(b)
	case n < 11 && b.head.Seq > 0:
		w.send(b, event.Notify)
	case n < 60 || len(b.accepted) == 0:
		w.send(b, pick(w, "", event.Followup, event.Followup, event.Steer, event.Steer, event.Steer, event.Inject, event.Interrupt))
	case n < 70:
		w.edit(b)
	case n < 78:
		w.cancel(b)
	case n < 85:
		w.stop(b)
	case n < 89:
		w.control(b, "pause", (*steerway.Session).Pause)
	case n < 95:
		w.control(b, "resume", (*steerway.Session).Resume)
	case b.head.Agent != outside: // which has no model to write a summary
		w.control(b, "compact", (*steerway.Session).Compact)
	}
}

// ifChild returns the refusal that only a subagent's session may give.
func (b *book) ifChild() error {
	if b.head.Parent == "" {
		return nil
	}
	return event.ErrSessionClosed
}

func (w *world) checkReceipt(b *book, r event.Receipt) {
	m := b.messages[r.ID]
	if !w.require(m != nil && m.seq == r.Seq, "%s: message %s was acknowledged at %d, where it is not stored", b.id, r.ID, r.Seq) {
		return
	}
	state := r.State
	if r.Turn != 0 {
		state = event.MessageDelivered
	}
	w.require(state == event.MessagePending || state == m.state, "%s: message %s was said to be %s, and is %s", b.id, r.ID, r.State, m.state)
	w.require(slices.Contains(m.wordings, r.Text), "%s: message %s was said to read %q, which is not stored", b.id, r.ID, r.Text)
	w.require(r.Outcome == "" || r.Turn <= b.ended, "%s: turn %d was said to have ended before that was stored", b.id, r.Turn)
}

func (w *world) message(mode event.Mode) event.Message {
	id := w.newID("m")
	return event.Message{ID: id, Text: "text of " + id, Mode: mode, Sender: w.person(), Urgent: mode == event.Steer && w.chance(0.3)}
}

func (w *world) send(b *book, mode event.Mode) { w.submit(b, w.message(mode)) }

func (w *world) submit(b *book, m event.Message) {
	id := m.ID
	w.delays[id] = seconds(m.Delay)
	request(w, b, "send "+string(m.Mode)+" "+id, func(ctx context.Context, s *steerway.Session) (event.Receipt, error) {
		return s.Send(ctx, m)
	}, func(r event.Receipt) {
		w.require(r.ID == id, "%s: message %s got the receipt of %s", b.id, id, r.ID)
		w.checkReceipt(b, r)
		if r.Repeat {
			w.reached["a repeated send"]++
		}
	}, b.ifChild())
}

// person is who sends, edits or answers. Some have no name.
func (w *world) person() string { return pick(w, "", "", "ana", "bo") }

// invalidIf returns the refusal that a request may get only under this condition.
func invalidIf(condition bool) error {
	if condition {
		return event.ErrInvalid
	}
	return nil
}

// recent is likely to be pending still, or just no longer.
func (w *world) recent(b *book) *message {
	return pick(w, b.accepted[max(0, len(b.accepted)-2):]...)
}

func (w *world) edit(b *book) {
	w.change(b, w.recent(b), pick(w,
		event.Edit{Text: new(w.newID("wording "))}, event.Edit{Held: new(w.chance(0.5))},
		event.Edit{Mode: pick(w, event.Steer, event.Followup, event.Inject)}, event.Edit{Urgent: new(true)}))
}

func (w *world) change(b *book, m *message, edit event.Edit) {
	edit.Sender = w.person()
	changesNotify := m.Mode == event.Notify && edit.Held == nil && (edit.Text == nil || m.Result != nil)
	request(w, b, "edit "+m.id, func(ctx context.Context, s *steerway.Session) (event.Receipt, error) {
		return s.Edit(ctx, m.id, edit)
	}, func(r event.Receipt) {
		w.checkReceipt(b, r)
		w.require(edit.Text == nil || *edit.Text == r.Text, "%s: message %s was not reworded", b.id, m.id)
		w.require(m.Original == nil && m.Author == "", "%s: message %s was edited, and no person sent it there", b.id, m.id)
		w.require(!changesNotify, "%s: an edit changed what the notify %s is", b.id, m.id)
	}, event.ErrNotPending, invalidIf(m.Original != nil || m.Author != "" || changesNotify))
}

func (w *world) cancel(b *book) {
	m := w.recent(b)
	request(w, b, "cancel "+m.id, func(ctx context.Context, s *steerway.Session) (event.Receipt, error) {
		return s.Cancel(ctx, m.id)
	}, func(event.Receipt) { w.withdrawn(b, m) }, event.ErrNotPending, invalidIf(m.Original != nil))
}

// redact is refused while the message is pending.
func (w *world) redact(b *book, id string) {
	request(w, b, "redact "+id, func(ctx context.Context, s *steerway.Session) (event.Receipt, error) {
		return s.Redact(ctx, id)
	}, func(event.Receipt) {
		w.require(b.redacted[id] != "", "%s: a redaction of %s was acknowledged that is not stored", b.id, id)
	}, invalidIf(b.messages[id].state == event.MessagePending))
}

func (w *world) withdrawn(b *book, m *message) {
	if w.require(m != nil && m.state == event.MessageCancelled, "%s: a cancellation was acknowledged that is not stored", b.id) {
		m.withdrawn = true
	}
}

func (w *world) stop(b *book) {
	stop := event.Stop{ID: w.newID("stop"), Clear: w.chance(0.3)}
	request(w, b, stop.ID, func(ctx context.Context, s *steerway.Session) (event.Report, error) {
		return s.Interrupt(ctx, stop)
	}, func(r event.Report) {
		w.require(b.stops[stop.ID] && (r.Turn == nil || *r.Turn <= b.ended), "%s: %s was reported before it was stored", b.id, stop.ID)
		for _, id := range r.Cancelled {
			w.withdrawn(b, b.messages[id])
		}
	})
}

func (w *world) control(b *book, label string, do func(*steerway.Session, context.Context) (event.Session, error)) {
	since := b.head.Seq
	request(w, b, label, func(ctx context.Context, s *steerway.Session) (event.Session, error) {
		return do(s, ctx)
	}, func(view event.Session) {
		w.require(since <= view.Seq && view.Seq <= b.head.Seq, "%s: %s was answered as of event %d, not between %d and %d", b.id, label, view.Seq, since, b.head.Seq)
	}, b.ifChild())
}

func (w *world) answer(b *book, q event.Question) {
	answer, resolution := event.Answer{Text: "That one."}, pick(w, event.Answered, event.Answered, event.Answered, event.Dismissed)
	if q.Kind == event.ApprovalQuestion {
		answer = w.approve(b)
	}
	request(w, b, "answer for "+q.Call, func(ctx context.Context, s *steerway.Session) (any, error) {
		if resolution == event.Dismissed {
			return nil, s.Dismiss(ctx, q.ID, "")
		}
		return nil, s.Answer(ctx, q.ID, answer)
	}, func(any) {
		w.require(b.resolved[q.ID] == resolution, "%s: an answer for call %s was acknowledged that is not stored", b.id, q.Call)
	}, event.ErrAlreadyAnswered, event.ErrQuestionClosed)
}

// approve makes the answer of a person who saw the session as it is, as it was a
// few commits ago, or not at all.
func (w *world) approve(b *book) event.Answer {
	a := &approval{through: b, Answer: event.Answer{Approve: new(w.chance(0.8)), Reason: w.newID("reason "), Sender: w.person()}}
	a.Always = *a.Approve && w.chance(0.5)
	if w.chance(0.7) {
		a.saw = b.commits[max(0, len(b.commits)-1-pick(w, 0, 0, 1, 3))]
		seen, _ := slices.BinarySearch(b.commits, a.saw+1)
		a.Seen = int64(seen)
	}
	w.approvals[a.Reason] = a
	return a.Answer
}

// A watcher follows a session on one node, and on those that replace it.
type watcher struct {
	book  *book
	place int
	seq   int64
}

func (w *world) watch(v *watcher) {
	n, label, after := w.nodes[v.place], "watch "+v.book.id+" on "+string(rune('A'+v.place)), v.seq
	rt, again := n.rt, func() { w.watch(v) }
	if rt == nil || n.leaving || v.book.head.Seq == 0 {
		w.after(w.upTo(time.Second), nil, label, again)
		return
	}
	w.routines.Go(func() {
		for e, err := range rt.Session(v.book.id).Events(n.life, after) {
			w.locked(func() {
				if err == nil {
					w.checkShown(v, e, n.skew)
					return
				}
				w.require(errors.Is(err, event.ErrUnavailable) || errors.Is(err, context.Canceled), "%s ended: %v", label, err)
				w.post(nil, label, 500*time.Millisecond, again)
			})
		}
	})
}

func (w *world) checkShown(v *watcher, e event.Event, clock skew) {
	b := v.book
	if delta, live := e.Body.(*event.Delta); live {
		w.require(b.steps[[2]int{delta.Turn, delta.Step}], "%s: a watcher was shown text of a step that is not stored", b.id)
		w.reached["a delta"]++
		return
	}
	if delta, live := e.Body.(*event.CallDelta); live {
		w.require(b.steps[[2]int{delta.Turn, delta.Step}], "%s: a watcher was shown a call of a step that is not stored", b.id)
		w.reached["a call's delta"]++
		return
	}
	if delta, live := e.Body.(*event.AsideDelta); live {
		w.require(b.asides[delta.ID] != nil, "%s: a watcher was shown the answer to a side question that is not stored", b.id)
		return
	}
	v.seq++
	if w.require(e.Seq == v.seq, "%s: a watcher got event %d instead of %d", b.id, e.Seq, v.seq) {
		data, err := e.MarshalJSON()
		w.require(err == nil && e.Seq <= b.head.Seq && bytes.Equal(clock.json(data), b.events[e.Seq-1]), "%s: a watcher was shown %s, which is not stored", b.id, data)
	}
}
