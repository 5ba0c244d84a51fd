package aisdk

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

const replyPrefix = "reply-"

// replyID has the session's id, since a page that moves to a fork keeps replies with the same seqs.
func (c Chat) replyID(seq int64) string {
	return replyPrefix + strconv.FormatInt(seq, 10) + "@" + c.Session.ID()
}

// replyID returns a posted message's id if Steerway wrote it, and otherwise "".
func (m Message) replyID() string {
	if m.Role != assistant || replySeq(m.ID) == 0 {
		return ""
	}
	return m.ID
}

// replySeq returns the seq in a reply's id, or 0 for any other id.
func replySeq(id string) int64 {
	id, _, _ = strings.Cut(id, "@")
	digits, has := strings.CutPrefix(id, replyPrefix)
	if seq, err := strconv.ParseInt(digits, 10, 64); has && err == nil {
		return max(seq, 0)
	}
	return 0
}

// Reply says which reply a stream carries. The zero value is none.
type Reply struct {
	// from is the seq of the first event to read.
	from int64
	// message, if set, is the id of the message whose delivery begins the reply. Otherwise the
	// first step to start begins it.
	message string
	// posted has the parts of the reply that the page has already.
	posted []*Part
}

func replyTo(m event.Receipt) Reply { return Reply{from: m.Seq, message: m.ID} }

// continuation returns the rest of a reply that ended at a question, or none if it did not.
func continuation(m Message) Reply {
	isAsking := func(p *Part) bool { return p.question() != "" && !p.hasResult() }
	if m.replyID() == "" || !slices.ContainsFunc(m.Parts, isAsking) {
		return Reply{}
	}
	return Reply{from: replySeq(m.ID), posted: m.Parts}
}

// steps finds where steps start.
type steps struct {
	turn, step int
	// seq is where the latest started.
	seq int64
}

// add reports whether an update starts a step.
func (s *steps) add(u event.Update) bool {
	t := u.Turn
	if t == nil || t.Change != event.ChangeWorking || t.Step == 0 || t.Turn == s.turn && t.Step == s.step {
		return false
	}
	s.turn, s.step, s.seq = t.Turn, t.Step, u.Seq
	return true
}

// updates yields the caller's view, one update at a time.
func (c Chat) updates(ctx context.Context, q event.ViewQuery) iter.Seq2[event.Update, error] {
	return func(yield func(event.Update, error) bool) {
		for frame, err := range view.Follow(ctx, c.Session, c.Caller.Reader(c.Session.ID()), q) {
			if err != nil {
				yield(event.Update{}, err)
				return
			}
			for _, u := range frame.Updates {
				if !yield(u, nil) {
					return
				}
			}
		}
	}
}

func cursorBefore(seq int64) string { return strconv.FormatInt(seq-1, 10) }

// OpenReply returns the latest reply of the open turn, and false if no turn is open.
func (c Chat) OpenReply(ctx context.Context) (_ Reply, isOpen bool, _ error) {
	state, err := c.State(ctx)
	if err != nil || !state.TurnOpen {
		return Reply{}, false, err
	}
	reply, at := Reply{from: state.TurnSeq}, steps{}
	for u, err := range c.updates(ctx, event.ViewQuery{After: cursorBefore(state.TurnSeq), Until: state.Seq}) {
		if err != nil {
			return Reply{}, false, err
		}
		if at.add(u); c.TakesOver(u) {
			reply.from = at.seq
		}
	}
	return reply, true, nil
}

// Stream emits the chunks of a reply, up to its finish or its error. The reply ends with its
// turn, at an open question, or where a newer one takes over.
func (c Chat) Stream(ctx context.Context, reply Reply, emit func(Chunk)) error {
	if reply.from == 0 {
		emit(finish("stop"))
		return nil
	}
	var at steps
	var e *encoder // nil until the reply begins
	var began int64
	for u, err := range c.updates(ctx, event.ViewQuery{After: cursorBefore(reply.from)}) {
		if err != nil {
			return err
		}
		startsStep := at.add(u)
		isAwaited := u.Message != nil && u.Message.ID == reply.message
		var last Chunk
		switch {
		case e == nil && (startsStep && reply.message == "" || isAwaited && u.Message.Change == event.ChangeDelivered):
			e, began = newEncoder(c.Session.ID(), c.replyID(at.seq), reply.posted, emit), at.seq
		case e == nil:
			last = reply.endUnbegun(u)
		case c.TakesOver(u) && (at.seq != began || reply.message != ""):
			e.endText()
			last = finish("stop")
		default:
			last = e.add(u)
		}
		if last.Type != "" {
			emit(last)
			return nil
		}
	}
	return nil
}

// endUnbegun returns the last chunk of a stream, if an update shows that its reply will not begin.
// A message that waits behind a question keeps its stream, which will carry its reply.
func (r Reply) endUnbegun(u event.Update) (last Chunk) {
	isHeld := func(m event.Receipt) bool { return m.ID == r.message && m.Held }
	switch m := u.Message; {
	case m != nil && m.ID == r.message && m.Change == event.ChangeRejected:
		return Failure(view.Unread(m.Receipt))
	case m != nil && m.ID == r.message && m.Change == event.ChangeCancelled,
		u.Session != nil && (r.posted != nil || slices.ContainsFunc(u.Session.Inbox, isHeld)):
		return finish("other")
	case u.Turn != nil && u.Turn.Change == event.ChangeEnded && r.message == "":
		return endOf(u.Turn)
	}
	return Chunk{}
}
