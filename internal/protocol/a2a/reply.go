package a2a

import (
	"cmp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
)

// reply is the artifact of a task: its turn's text, as far as there is any.
type reply struct {
	// answers joins the replies that the view marks as parts of the turn's text.
	answers string
	// latest is the last reply with text, which is shown while there are no answers.
	latest string
	// cut is a reply that was cut short. It stays in view while the next may continue it.
	cut string
}

func (r *reply) apply(u event.Update) {
	switch {
	case u.Message != nil && u.Message.Change == event.ChangeDelivered:
		r.cut = ""
	case u.Reply != nil && !u.Reply.Lost && !isEmpty(u.Reply):
		text := u.Reply.Text
		if u.Reply.Continues {
			text = r.latest[:max(0, len(r.latest)-u.Reply.Replaces)] + text
		}
		r.latest, r.cut = cmp.Or(text, r.latest), ""
		if u.Reply.Answers && text != "" {
			r.answers = r.followedBy(text)
		} else if u.Reply.Cut != "" && u.Reply.Cut != event.CutBySteer {
			r.cut = text
		}
	case u.Turn != nil && u.Turn.Change == event.ChangeEnded:
		*r = reply{answers: u.Turn.Text}
	}
}

// isEmpty reports whether the model gave no answer, which leaves the turn's text as it was.
// No other reply has words for a person without having been cut.
func isEmpty(reply *event.ReplyView) bool { return reply.Cut == "" && reply.Words != "" }

// stored returns the artifact without what is being streamed.
func (r *reply) stored() string { return cmp.Or(r.answers, r.latest) }

func (r *reply) followedBy(next string) string {
	if r.answers == "" {
		return next
	}
	return r.answers + "\n\n" + next
}

// streamedReply keeps a client's copy of the artifact up to date. A step's text is
// sent as it streams, and taken back if it turns out not to be part of the answer.
type streamedReply struct {
	// sent is the artifact as the client has it.
	sent strings.Builder
	// streaming says that sent ends with the open step's text.
	streaming bool
}

// update returns what the client needs after an update that r has taken, or nil.
func (s *streamedReply) update(u event.Update, r *reply) *a2a.TaskArtifactUpdateEvent {
	switch {
	case u.Text != nil && r.cut != "":
		// A continuation may say some of the broken text again, and only its end tells how much.
	case u.Text != nil && u.Text.Kind == event.TextDelta:
		if !s.streaming {
			s.streaming = true
			return s.become(r.followedBy(u.Text.Text), false)
		}
		s.sent.WriteString(u.Text.Text)
		return &a2a.TaskArtifactUpdateEvent{Artifact: replyArtifact(u.Text.Text), Append: true}
	case u.Reply != nil:
		s.streaming = false
		if r.cut != "" {
			return s.become(r.followedBy(r.cut), false)
		}
		if u.Reply.Text != "" || s.sent.String() != r.stored() {
			return s.become(r.stored(), true)
		}
	case u.Turn != nil && u.Turn.Change == event.ChangeEnded && s.sent.String() != r.stored():
		return s.become(r.stored(), true)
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
