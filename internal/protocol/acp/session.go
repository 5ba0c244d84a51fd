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
	"github.com/steerway/steerway/internal/view"
)

const excerptWidth = 60

// session follows one session's view for the editor, whether or not a prompt is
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
	// cursor is where the view goes on, and state is the latest that it gave.
	cursor string
	state  event.Session
	// turn is 0 while none is open.
	turn int
	// unfinished has the turns that have ended without completing. They are reported with the next
	// state, which says what they left held.
	unfinished []*event.TurnView
	// live says that the replay is over, so that questions can be put.
	live bool
	// muted keeps the replay from an editor that has asked for none.
	muted bool
	// rewound has the parts of the log that the replay leaves out.
	rewound []event.SeqRange
	// chosenAgent is the one that was picked in the editor, until a prompt stores it.
	chosenAgent string
	prompts     []*prompt
	questions   []*question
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
	s.thread = &thread{session: id, outputs: map[string]string{}, update: func(update sdk.SessionUpdate) {
		if s.muted {
			return
		}
		// It fails only if the editor has gone, which ends its input too.
		_ = a.editor.SendNotification(s.ctx, sdk.ClientMethodSessionUpdate, sdk.SessionNotification{SessionId: s.id, Update: update})
	}}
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

// replay shows the view up to the present.
func (s *session) replay(ctx context.Context, remote *client.Session, info event.Session, cwd string) error {
	s.thread.workspace, s.rewound = info.Workspace, info.Rewound
	if err := s.read(ctx, remote, func() bool { return s.state.ID != "" }); err != nil {
		return err
	}
	s.locked(func() {
		s.muted = false
		if filepath.IsAbs(info.Workspace) && !host.SameFolder(info.Workspace, cwd) {
			s.thread.note("This session works in %s, not in this folder.", info.Workspace)
		}
		s.tellHeld()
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

// read shows the view's frames until enough reports true.
func (s *session) read(ctx context.Context, remote *client.Session, enough func() bool) error {
	for frame, err := range remote.View(ctx, event.ViewQuery{After: s.cursor}) {
		if err == nil {
			err = s.fetchImages(ctx, remote, frame)
		}
		if err != nil {
			return err
		}
		s.locked(func() {
			for _, u := range frame.Updates {
				s.receive(u)
			}
		})
		if s.cursor = frame.Cursor; enough() {
			break
		}
	}
	return nil
}

// fetchImages fills in the images of the messages that a frame will show.
func (s *session) fetchImages(ctx context.Context, remote *client.Session, frame event.Frame) (err error) {
	for _, u := range frame.Updates {
		m := u.Message
		if m == nil || s.muted || s.isRewound(u) || m.Change != event.ChangeDelivered {
			continue
		}
		var typed bool
		s.locked(func() { typed = s.typed[m.ID] })
		for i, part := range m.Parts {
			if part.Type == event.ImagePart && !typed && err == nil {
				m.Parts[i], err = remote.Image(ctx, part.Digest)
			}
		}
	}
	return err
}

// isRewound reports whether a rewind had taken an update back before the session was opened. The
// end of a call that began earlier is kept, or the editor would show it running for ever.
func (s *session) isRewound(u event.Update) bool {
	if u.Session != nil || !slices.ContainsFunc(s.rewound, func(r event.SeqRange) bool { return r.Has(u.Seq) }) {
		return false
	}
	if u.Call == nil {
		return true
	}
	_, isShownRunning := s.thread.outputs[u.Call.ID]
	return !isShownRunning
}

func (s *session) receive(u event.Update) {
	if s.isRewound(u) {
		s.turn = 0 // a rewind ends the turn that it goes back into
		if u.Question != nil {
			s.forget(u.Question.ID)
		}
		return
	}
	s.thread.show(u)
	switch {
	case u.Message != nil:
		s.receiveMessage(u.Message)
	case u.Question != nil && u.Question.Resolution == "":
		s.questions = append(s.questions, &question{Question: u.Question.Question})
		if s.live {
			s.askAll()
		}
	case u.Question != nil:
		s.forget(u.Question.ID)
	case u.Turn != nil && u.Turn.Change != event.ChangeEnded:
		s.turn = u.Turn.Turn
	case u.Turn != nil:
		s.turn = 0
		maps.DeleteFunc(s.sent, func(_ string, seq int64) bool { return seq < u.Seq })
		if s.live && u.Turn.Outcome != event.Completed {
			s.unfinished = append(s.unfinished, u.Turn)
		}
		// A prompt reports how its own turn ended, but a stop reason has no room for the cause.
		awaited := slices.ContainsFunc(s.prompts, func(p *prompt) bool { return p.turn == u.Turn.Turn })
		if u.Turn.Outcome == event.Blocked || u.Turn.Refused || u.Turn.Words != "" && !awaited {
			s.thread.note("%s", u.Turn.Words)
		}
	case u.Session != nil:
		s.receiveState(*u.Session)
	}
	s.advancePrompts(u)
}

func (s *session) receiveMessage(m *event.MessageView) {
	switch {
	case m.Change == event.ChangeDelivered && !s.typed[m.ID]:
		s.thread.showMessage(m)
	case m.Change == event.ChangeRejected:
		s.thread.note("%s", view.Unread(m.Receipt))
	}
	if m.State != event.MessagePending {
		delete(s.typed, m.ID)
	}
}

func (s *session) receiveState(now event.Session) {
	before := s.state
	s.state, s.thread.workspace = now, now.Workspace
	if s.live && now.Agent != before.Agent {
		s.showAgent()
	}
	if len(s.unfinished) > 0 {
		s.tellHeld()
	}
	if len(now.Background) > len(before.Background) {
		s.thread.note("Stopping a turn ends the work in the background, as does `%s`.", s.agent.Hint("stop", string(s.id)))
	}
	// Each connection to the view begins with the state, whether or not that has changed.
	if now.Needs == event.NeedResume && (before.Needs != now.Needs || before.Seq != now.Seq) {
		paused := now.ID
		if now.Status != event.Paused {
			paused = "SUBAGENT"
		}
		s.thread.note("%s Use `%s`.", view.Pause(now), s.agent.Hint("resume", paused))
	}
}

// tellHeld says what becomes of held messages, for which an editor has no place.
func (s *session) tellHeld() {
	var steers, followups []event.Receipt
	for _, r := range s.state.Inbox {
		switch {
		case !r.Held || r.Origin != (event.Origin{}) || r.Mode == event.Notify || slices.ContainsFunc(s.prompts, func(p *prompt) bool { return p.message == r.ID }):
		case r.Mode == event.Followup || !r.DeliverAt.IsZero():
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
	words := "“" + render.Line(said(messages[0]), excerptWidth) + "”"
	if messages[0].TextLeftOut > 0 {
		words = "a message of " + view.Count(messages[0].TextLeftOut, "byte")
	}
	if more := len(messages) - 1; more > 0 {
		words += " and " + view.Count(more, "more message")
	}
	return words
}
