package acp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

const excerptWidth = 60

// session follows one session's log for the editor, whether or not a prompt is
// open: others can send to it, and a turn outlives the editor that began it.
type session struct {
	agent    *agent
	link     *host.Link
	id       sdk.SessionId
	hasForms bool
	// opened is closed once the editor has had the response that opens the session.
	opened <-chan struct{}
	// ctx ends, with the reason, once the session is no longer followed.
	ctx context.Context
	end context.CancelCauseFunc

	mu     sync.Mutex
	thread *thread
	seq    int64
	// turn is 0 while none is open.
	turn int
	// live says that the replay is over, so that questions can be put.
	live      bool
	prompts   []*prompt
	questions []*question
	// typed holds the undelivered messages that the editor shows by itself.
	typed map[string]bool
	// sent holds the seq at which each of the editor's messages was accepted, until
	// the turn ends. Its approvals override these steers and no others.
	sent map[string]int64
}

func (a *agent) track(link *host.Link, id string, opening *call) *session {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := &session{agent: a, link: link, id: sdk.SessionId(id), hasForms: a.hasForms, opened: opening.released, typed: map[string]bool{}, sent: map[string]int64{}}
	s.ctx, s.end = context.WithCancelCause(a.life)
	s.thread = newThread(id, a.Hint("stop", id), func(update sdk.SessionUpdate) {
		// It fails only if the editor has gone, which ends its input too.
		_ = a.editor.SendNotification(s.ctx, sdk.ClientMethodSessionUpdate, sdk.SessionNotification{SessionId: s.id, Update: update})
	})
	return s
}

func (s *session) close() { s.end(fmt.Errorf("session %q was closed; load it again", s.id)) }

func (s *session) use(do func(context.Context, *client.Session) error) error {
	return s.link.Use(s.ctx, string(s.id), do)
}

func (s *session) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *session) note(format string, args ...any) {
	s.locked(func() { s.thread.note(format, args...) })
}

// replay shows the log as far as info.
func (s *session) replay(ctx context.Context, remote *client.Session, info event.Session, cwd string) error {
	if err := s.read(ctx, remote, func() bool { return s.seq >= info.Seq }); err != nil {
		return err
	}
	s.locked(func() {
		if filepath.IsAbs(info.Workspace) && !sameFolder(info.Workspace, cwd) {
			s.thread.note("This session works in %s, not in this folder.", info.Workspace)
		}
		s.tellHeld(info.Inbox)
		s.live = true
		s.askAll()
	})
	return nil
}

// follow shows what happens from now on, from one server to the next.
func (s *session) follow() {
	<-s.opened
	for {
		err := s.use(func(ctx context.Context, remote *client.Session) error {
			return s.read(ctx, remote, func() bool { return false })
		})
		if errors.Is(err, host.ErrNoServer) {
			s.note("The server has stopped. Start it again, and it goes on with all that it had accepted.")
			err = s.link.Await(s.ctx)
		}
		if err != nil {
			err = fmt.Errorf("cannot follow session %q: %w", s.id, err)
			s.note("%v", err)
			s.end(err)
			return
		}
	}
}

func (s *session) read(ctx context.Context, remote *client.Session, enough func() bool) error {
	if enough() {
		return nil
	}
	for e, err := range remote.Events(ctx, s.seq) {
		var inbox []event.Receipt
		if err == nil {
			inbox, err = s.fetchFor(ctx, remote, e.Body)
		}
		if err != nil {
			return err
		}
		s.locked(func() { s.receive(e, inbox) })
		if enough() {
			break
		}
	}
	return nil
}

// fetchFor gets what showing an event needs: it fills in a message's images, and
// returns the inbox that a turn has left behind.
func (s *session) fetchFor(ctx context.Context, remote *client.Session, body event.Body) (inbox []event.Receipt, err error) {
	switch b := body.(type) {
	case *event.InboxDelivered:
		var typed bool
		s.locked(func() { typed = s.typed[b.ID] })
		for i, part := range b.Parts {
			if part.Type == event.ImagePart && !typed && err == nil {
				b.Parts[i], err = remote.Image(ctx, part.Digest)
			}
		}
	case *event.TurnEnded:
		if s.live && b.Outcome != event.Completed {
			info, err := remote.Info(ctx)
			return info.Inbox, err
		}
	}
	return nil, err
}

func (s *session) receive(e event.Event, inbox []event.Receipt) {
	s.seq = max(s.seq, e.Seq)
	s.thread.show(e)
	switch b := e.Body.(type) {
	case *event.TurnStarted:
		s.turn = b.Turn
	case *event.TurnEnded:
		s.turn = 0
		maps.DeleteFunc(s.sent, func(_ string, seq int64) bool { return seq < e.Seq })
		// A prompt reports how its own turn ended.
		awaited := slices.ContainsFunc(s.prompts, func(p *prompt) bool { return p.turn == b.Turn })
		if b.Outcome == event.Blocked || b.Outcome != event.Completed && !awaited {
			s.thread.note("T%s.", render.Ending(b.Turn, b.Outcome, b.Reason)[1:])
		}
		s.tellHeld(inbox)
	case *event.InboxDelivered:
		if !s.typed[b.ID] {
			s.thread.showMessage(b)
		}
		delete(s.typed, b.ID)
	case *event.InboxCancelled:
		delete(s.typed, b.ID)
	case *event.InboxRejected:
		delete(s.typed, b.ID)
		s.thread.note("A message was rejected: %s", b.Reason)
	case *event.QuestionOpened:
		s.questions = append(s.questions, &question{Question: b.Question})
		if s.live {
			s.askAll()
		}
	case *event.QuestionClosed:
		s.forget(b.ID)
	}
	s.advancePrompts(e.Body)
}

// tellHeld says what becomes of held messages, for which an editor has no place.
func (s *session) tellHeld(inbox []event.Receipt) {
	var steers, followups []event.Receipt
	for _, r := range inbox {
		switch {
		case !r.Held || r.Origin != (event.Origin{}) || slices.ContainsFunc(s.prompts, func(p *prompt) bool { return p.message == r.ID }):
		case r.Mode == event.Followup:
			followups = append(followups, r)
		default:
			steers = append(steers, r)
		}
	}
	if len(steers) > 0 {
		s.thread.note("Not yet read, and going to the model with your next prompt: %s.", excerpt(steers))
	}
	if len(followups) > 0 {
		s.thread.note("Held until `%s`: %s.", s.agent.Hint("resume", string(s.id)), excerpt(followups))
	}
}

func excerpt(messages []event.Receipt) string {
	words := "“" + render.Line(render.Said(messages[0].Sender, messages[0].Content), excerptWidth) + "”"
	if more := len(messages) - 1; more > 0 {
		words += " and " + render.Count(more, "more message")
	}
	return words
}
