package a2a

import (
	"iter"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
)

// stream yields the task that begin returns, then its changes until it rests.
func (h handler) stream(historyLength *int, begin func() (*task, error)) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		t, err := begin()
		if err == nil && yield(h.show(t, historyLength), nil) {
			err = h.watch(t, func(update a2a.Event) bool { return yield(update, nil) })
		}
		if err != nil {
			yield(nil, h.refusal(err))
		}
	}
}

// watch keeps t up to date and tells of each change, until t rests, tell returns
// false or the time for waiting is over.
func (h handler) watch(t *task, tell func(a2a.Event) bool) error {
	if t.atRest() {
		return nil
	}
	reads := h.has(event.ScopeRead)
	var reply streamedReply
	err := h.follow(h.Waiting, t.session, t.seq, func(e event.Event) bool {
		continued := t.brokeOff && t.reply != ""
		if t.apply(e) {
			return tell(&a2a.TaskStatusUpdateEvent{TaskID: t.TaskInfo().TaskID, ContextID: t.session, Status: h.status(t)}) && !t.atRest()
		}
		if !reads || t.turn == 0 {
			return true
		}
		update := reply.update(e.Body, t.reply, continued)
		if update == nil {
			return true
		}
		update.TaskID, update.ContextID = t.TaskInfo().TaskID, t.session
		return tell(update)
	})
	if h.Waiting.Err() != nil {
		return nil
	}
	return err
}

// streamedReply is what a client has been sent of the open step's text. Each
// step's text replaces the last, unless it continues one that broke off, so the
// artifact ends as the turn's answer.
type streamedReply struct{ sent strings.Builder }

func (r *streamedReply) update(body event.Body, whole string, continued bool) *a2a.TaskArtifactUpdateEvent {
	sent := r.sent.String()
	switch b := body.(type) {
	case *event.StepStarted:
		r.sent.Reset()
	case *event.Delta:
		// After a gap, the rest comes with the whole reply.
		if b.Kind == event.TextDelta && b.Offset == len(sent) {
			r.sent.WriteString(b.Text)
			return &a2a.TaskArtifactUpdateEvent{Artifact: replyArtifact(b.Text), Append: continued || sent != ""}
		}
	case *event.StepReplied:
		if b.Text == "" {
			return nil
		}
		update := &a2a.TaskArtifactUpdateEvent{Artifact: replyArtifact(whole), LastChunk: b.Cut != event.CutByError}
		if rest, follows := strings.CutPrefix(b.Text, sent); follows && (continued || sent != "") {
			update.Artifact, update.Append = replyArtifact(rest), true
		}
		return update
	}
	return nil
}
