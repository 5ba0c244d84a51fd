package sim

import (
	"context"
	"maps"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// asideAnswer is what the models say to every side question.
const asideAnswer = "said aside"

// An aside is what the books have of a side question.
type aside struct {
	seq int64
	// redacted is the session's as it was asked.
	redacted map[string]string
	state    event.MessageState
}

func (w *world) askAside(b *book) {
	m := w.message(event.Aside)
	request(w, b, "ask aside "+m.ID, func(ctx context.Context, s *steerway.Session) (event.Receipt, error) {
		return s.Send(ctx, m)
	}, func(r event.Receipt) { w.checkAside(b, r) }, event.ErrInboxFull, b.ifChild())
}

func (w *world) checkAside(b *book, r event.Receipt) {
	if a := b.asides[r.ID]; w.require(a != nil && a.seq == r.Seq, "%s: the side question %s was acknowledged, and is not stored", b.id, r.ID) {
		w.require(r.State == event.MessagePending || r.State == a.state, "%s: the side question %s was said to be %s, and is %s", b.id, r.ID, r.State, a.state)
		w.require((r.State == event.MessageCompleted) == (r.Answer == asideAnswer), "%s: the side question %s is %s, with the answer %q", b.id, r.ID, r.State, r.Answer)
	}
}

func (w *world) auditAside(b *book, e event.Event) {
	switch body := e.Body.(type) {
	case *event.AsideAsked:
		w.require(b.openAside == "" && b.asides[body.ID] == nil, "%s: the side question %s was asked twice, or beside another", b.id, body.ID)
		b.openAside, b.asides[body.ID] = body.ID, &aside{seq: e.Seq, redacted: maps.Clone(b.redacted), state: event.MessagePending}
	case *event.AsideEnded:
		if w.require(b.openAside == body.ID, "%s: the side question %s ended twice", b.id, body.ID) {
			b.openAside, b.asides[body.ID].state = "", body.State
			w.reached["a side question "+string(body.State)]++
		}
	}
}

// answerAside is the model's part. Its request ends with the question.
func (n *node) answerAside(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	n.locked(func() {
		b, last := n.book(req.Session), len(req.History)-1
		if a := b.asides[req.History[last].Message]; n.require(a != nil, "%s: a side question was asked before it was stored", b.id) {
			n.checkHistory(b, req.History[:last], a.seq, a.redacted)
		}
		open := 0
		for _, e := range req.History {
			if open += len(e.Calls); e.Role == event.ToolRole {
				open--
			}
		}
		n.require(open == 0, "%s: the request of a side question has %d calls without results", b.id, open)
	})
	emit(steerway.Chunk{Text: asideAnswer})
	return event.Reply{Text: asideAnswer}, n.wait(ctx, "model answers aside "+req.Session, 300*time.Millisecond)
}
