package a2a

import (
	"cmp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
)

// replies builds a turn's text, as [event.Turn] defines it, from the turn's events.
type replies struct {
	// whole joins the whole replies that asked for no call.
	whole string
	// latest is the last reply with text.
	latest string
	// broken is a reply that broke off, which the next one continues unless a message
	// is delivered between them.
	broken string
}

func (r *replies) add(reply event.Reply) {
	text := r.broken + reply.Text
	r.latest, r.broken = cmp.Or(text, r.latest), ""
	switch {
	case reply.Cut == event.CutByError, reply.Cut == event.CutByUrgent:
		r.broken = text
	case (reply.Cut == "" || reply.Cut == event.CutByMaxTokens) && len(reply.Calls) == 0 && text != "":
		r.whole = r.withNext(text)
	}
}

func (r *replies) text() string { return cmp.Or(r.whole, r.latest) }

// withNext returns the turn's text as it would be if next were a whole reply.
func (r *replies) withNext(next string) string {
	if r.whole == "" {
		return next
	}
	return r.whole + "\n\n" + next
}

// streamedReply keeps a client's copy of the artifact up to date. A step's text is
// sent as it streams, and taken back if it turns out not to be part of the answer.
type streamedReply struct {
	// sent is the artifact as the client has it.
	sent strings.Builder
	// offset is how many bytes of the open step's text have been sent.
	offset int
}

// update returns what the client needs after an event that r has taken, or nil.
func (s *streamedReply) update(body event.Body, r *replies) *a2a.TaskArtifactUpdateEvent {
	switch b := body.(type) {
	case *event.StepStarted:
		s.offset = 0
	case *event.Delta:
		// After a gap, the rest comes with the whole reply.
		if b.Kind != event.TextDelta || b.Offset != s.offset {
			return nil
		}
		if s.offset += len(b.Text); b.Offset == 0 {
			return s.become(r.withNext(r.broken+b.Text), false)
		}
		s.sent.WriteString(b.Text)
		return &a2a.TaskArtifactUpdateEvent{Artifact: replyArtifact(b.Text), Append: true}
	case *event.StepReplied:
		if r.broken != "" {
			return s.become(r.withNext(r.broken), false)
		}
		if b.Text != "" || s.sent.String() != r.text() {
			return s.become(r.text(), true)
		}
	case *event.TurnEnded:
		if s.sent.String() != r.text() {
			return s.become(r.text(), true)
		}
	}
	return nil
}

// become makes text the client's artifact, by appending where that is enough.
func (s *streamedReply) become(text string, last bool) *a2a.TaskArtifactUpdateEvent {
	rest, appends := strings.CutPrefix(text, s.sent.String())
	if appends = appends && s.sent.Len() > 0; !appends {
		s.sent.Reset()
	}
	s.sent.WriteString(rest)
	return &a2a.TaskArtifactUpdateEvent{Artifact: replyArtifact(rest), Append: appends, LastChunk: last}
}
