package sim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// This file has the clients that rewind and fork. Its checks work out what a rewind takes back
// from the message that was named, and never from the seqs and lists that the machine stored.

// A past is what the books have of a session's rewinds.
type past struct {
	// entered has each message that has entered history, in order.
	entered []*entered
	// rewinding is the message before which the open rewind goes.
	rewinding *entered
	// rewinds has each one that was requested, with its end once it has one.
	rewinds   map[string]*event.HistoryRewound
	takenBack []event.SeqRange
	// copiedCalls has those that a fork began with.
	copiedCalls map[string]bool
}

type entered struct {
	id       string
	at       moment
	time     time.Time
	isNotify bool
	// isQuote says that a fork has it only as a summary's quote.
	isQuote bool
	// rewoundAt is the seq of the first rewind that took it back, or 0.
	rewoundAt int64
}

func (b *book) findEntered(id string) *entered {
	if i := slices.IndexFunc(b.entered, func(m *entered) bool { return m.id == id }); i >= 0 {
		return b.entered[i]
	}
	return nil
}

// goBack rewinds or forks a root session at a message that is in its conversation.
func (w *world) goBack(b *book) {
	standing := slices.DeleteFunc(slices.Clone(b.entered), func(m *entered) bool { return m.rewoundAt != 0 })
	if len(standing) == 0 {
		return
	}
	if m := pick(w, standing[len(standing)-1], pick(w, standing...)); len(w.roots) > 3 || w.chance(0.75) {
		w.rewind(b, m)
	} else {
		w.fork(b, pick(w, nil, m))
	}
}

// checkRefusal demands that a message is refused only if another rewind has taken it back, or it is a quote.
func (w *world) checkRefusal(b *book, before *entered, err error) {
	if errors.Is(err, event.ErrInvalid) {
		w.locked(func() {
			w.require(before != nil && (before.rewoundAt != 0 || before.isQuote), "%s: going back was refused: %v", b.id, err)
		})
	}
}

func (w *world) rewind(b *book, before *entered) {
	r := event.Rewind{ID: w.newID("rewind"), Before: before.id}
	if w.chance(0.6) {
		r.Message = new(w.message(event.Followup))
	}
	request(w, b, r.ID, func(ctx context.Context, s *steerway.Session) (event.RewindReport, error) {
		report, err := s.Rewind(ctx, r)
		w.checkRefusal(b, before, err)
		return report, err
	}, func(report event.RewindReport) {
		if end := b.rewinds[r.ID]; w.require(end != nil, "%s: %s was reported before it was stored", b.id, r.ID) {
			w.require(maps.Equal(refsOf(b.id, report.Stands), refsOf(b.id, end.Stands)), "%s: the report of %s is not the stored one", b.id, r.ID)
		}
		if r.Message != nil && w.require(report.Message != nil, "%s: the report of %s lacks its message", b.id, r.ID) {
			w.checkReceipt(b, *report.Message)
		}
	}, event.ErrInvalid)
}

func (w *world) fork(b *book, before *entered) {
	fork, since := event.Fork{ID: w.newID("f")}, b.head.Seq
	if before != nil {
		fork.Before = before.id
	}
	redacted := maps.Clone(b.redacted)
	request(w, b, "fork "+fork.ID, func(ctx context.Context, s *steerway.Session) (event.Session, error) {
		made, err := s.Fork(ctx, fork)
		w.checkRefusal(b, before, err)
		return made, err
	}, func(event.Session) {
		made := w.book(fork.ID)
		w.require(made.head.Seq > 0, "%s: its fork %s was acknowledged, and is not stored", b.id, fork.ID)
		for _, e := range made.folded {
			if copied, is := e.Body.(*event.HistoryImported); is {
				w.checkWords(b, copied.Entry, since, redacted)
				m := b.findEntered(copied.Entry.Message)
				w.require(m == nil || before == nil || m.at.seq < before.at.seq, "%s: it has message %s, which came after its point", made.id, copied.Entry.Message)
			}
		}
	}, event.ErrInvalid)
}

// auditRewind comes before addToHistory, which needs to know the summaries that are discarded.
func (w *world) auditRewind(b *book, writer *node, at moment, e event.Event) {
	switch body := e.Body.(type) {
	case *event.SessionCreated:
		if body.ForkOf != "" {
			w.roots = append(w.roots, b.id)
		}
	case *event.InboxDelivered:
		b.entered = append(b.entered, &entered{id: body.ID, at: at, time: e.Time, isNotify: body.Mode == event.Notify})
	case *event.HistoryImported:
		if copied := body.Entry; copied.Message != "" {
			b.entered = append(b.entered, &entered{id: copied.Message, at: at, time: e.Time, isNotify: copied.Mode == event.Notify && isWhole(copied), isQuote: copied.Mode == ""})
		} else if copied.Role == event.ToolRole {
			b.copiedCalls[copied.Call] = true
		}
		if body.Entry.Role == event.UserRole {
			b.delivered = append(b.delivered, body.Entry.Message)
		}
	case *event.TurnStarted, *event.StepStarted, *event.CallStarted, *event.CompactionFinished:
		w.require(b.rewinding == nil, "%s: %s during a rewind", b.id, body.Type())
	case *event.LeaseTaken:
		if b.rewinding != nil && w.chance(0.15) {
			w.after(w.upTo(2*hop), nil, "fault in a rewind", func() { w.strike(writer) })
		}
	case *event.LeaseEnded:
		if b.rewinding != nil && b.turn == b.ended && body.Reason != event.LeaseParked {
			w.reached["a rewind cut short"]++
		}
	case *event.RewindRequested:
		_, isRepeat := b.rewinds[body.ID]
		w.require(b.rewinding == nil && !isRepeat, "%s: %s began twice, or during another", b.id, body.ID)
		b.rewinding, b.rewinds[body.ID] = b.findEntered(body.Before), nil
		w.require(b.rewinding != nil && b.rewinding.rewoundAt == 0 && !b.rewinding.isQuote, "%s: %s goes before a message that is not in the conversation", b.id, body.ID)
	case *event.RewindFailed:
		w.require(false, "%s: %s failed: %s", b.id, body.ID, body.Reason)
	case *event.HistoryRewound:
		if w.require(b.rewinding != nil && b.turn == b.ended, "%s: %s took effect twice, or in an open turn", b.id, body.ID) {
			w.checkStands(b, body)
			w.takeBack(b, e.Seq, body)
		}
	}
}

// isWhole reports whether a notify still has its words, and not a placeholder.
func isWhole(notify event.Entry) bool {
	return strings.HasSuffix(notify.Text, `"`) || strings.HasPrefix(notify.Text, "[No result")
}

func (w *world) takeBack(b *book, seq int64, end *event.HistoryRewound) {
	from := b.rewinding.at.seq
	for _, m := range b.entered {
		if m.at.seq < from {
			continue
		}
		if m.rewoundAt == 0 {
			m.rewoundAt = seq
		}
		if m.isNotify && b.redacted[m.id] == "" {
			w.reached["a notify repeated"]++
			w.require(slices.ContainsFunc(end.Repeated, func(q event.Quote) bool { return q.Message == m.id }), "%s: the rewound notify %s is not repeated", b.id, m.id)
		}
	}
	for _, e := range b.folded[from:] {
		if _, is := e.Body.(*event.CompactionFinished); is {
			b.discarded = append(b.discarded, e.Seq)
			w.reached["a rewind across a compaction"]++
		}
	}
	b.takenBack = append(b.takenBack, event.SeqRange{From: from, To: seq})
	b.rewinding, b.rewinds[end.ID], b.outcome = nil, end, ""
}

func refsOf(session string, calls []event.CallReport) map[event.MessageRef]bool {
	refs := map[event.MessageRef]bool{}
	for _, line := range calls {
		refs[event.MessageRef{Session: session, ID: line.ID}] = true
		maps.Copy(refs, refsOf(line.Session, line.Calls))
	}
	return refs
}

// checkStands demands that a rewind lists each call that began since its message and is no
// read, of subagents too, and no call that never began.
func (w *world) checkStands(b *book, end *event.HistoryRewound) {
	listed, from := refsOf(b.id, end.Stands), b.rewinding
	for ref := range listed {
		c := w.book(ref.Session).calls[ref.ID]
		w.require(b.copiedCalls[ref.ID] || c != nil && c.starts > 0, "%s: call %s stands, and never began", b.id, ref.ID)
	}
	for _, other := range w.books {
		for _, c := range other.calls {
			// Only the clock says whether the call of a subagent that was already at work came since.
			beganSince := other == b && c.started.seq > from.at.seq || b.isAbove(other) && c.started.commit > from.at.commit && !c.startedWhen.Before(from.time)
			if !beganSince || c.Effect == event.Read || c.runs == 0 {
				continue
			}
			w.require(listed[event.MessageRef{Session: other.id, ID: c.ID}], "%s: call %s of %s ran since the rewound message, and does not stand", b.id, c.ID, other.id)
			w.reached[map[bool]string{true: "a call that stands", false: "a subagent's call that stands"}[other == b]]++
		}
	}
}

// checkWords demands that an entry is nothing that was asked aside, or was rewound or redacted
// in a session by the time of a seq.
func (w *world) checkWords(b *book, e event.Entry, seq int64, redacted map[string]string) {
	m := b.findEntered(e.Message)
	w.require(b.asides[e.Message] == nil && !strings.Contains(e.Text, asideAnswer), "%s: a side question or its answer is in history", b.id)
	w.require(m == nil || m.rewoundAt == 0 || m.rewoundAt > seq || e.Mode == event.Notify, "%s: the rewound message %s is in history", b.id, e.Message)
	w.require(strings.Contains(e.Text, redacted[e.Message]), "%s: the redacted message %s reads %q", b.id, e.Message, e.Text)
}

// checkHistory demands that a request which was begun at a seq has nothing that was taken back by then.
func (w *world) checkHistory(b *book, entries []event.Entry, seq int64, redacted map[string]string) {
	for _, e := range entries {
		w.checkWords(b, e, seq, redacted)
		// A summary has the seq of what it ends with, and belongs to no turn.
		isOwnEntry := e.Turn != 0 || e.Role == event.AssistantRole || e.Role == event.ToolRole
		for _, gone := range b.takenBack {
			w.require(!isOwnEntry || gone.To > seq || e.Seq < gone.From || e.Seq > gone.To, "%s: the rewound entry %s is in a request", b.id, e.ID)
		}
	}
}
