package tui

import (
	"context"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

const (
	tickEvery = 120 * time.Millisecond
	// doublePress is how soon a second Esc still belongs to the first, which left an editor or a list.
	doublePress = time.Second
)

// focus is where the keys go. Only a key moves it away from the composer.
type focus int

const (
	onComposer focus = iota
	onList
	onRewording
	onQuestion
	onChoice
	onResending
	onRewind
	onPicker
)

// model is the chat's whole state, and only the event loop changes it. Other goroutines post it a
// func() tea.Cmd to run.
type model struct {
	Options
	// work lasts until the program ends, and session until another session is opened.
	work, session context.Context
	closeSession  context.CancelFunc
	// abandonRequests ends work early.
	abandonRequests context.CancelFunc
	post            func(tea.Msg)
	followers       sync.WaitGroup
	profile         colorprofile.Profile

	page     page
	height   int
	printing bool
	ticking  bool
	frame    int

	thread *thread
	// info is the session's state, as the view last gave it.
	info event.Session
	// pendingContent has what the view has shown of each pending message, by its id.
	pendingContent map[string]event.Content
	// lost says that the server has gone, and the chat waits for the next.
	lost bool
	// restarting says that the chat is replacing its own server, for another model.
	restarting bool
	// switching says that another session is being opened, so that what is typed may be meant for that one.
	switching bool
	// preparing counts the requests that must reach the server ahead of any later message.
	preparing int
	// stopping names the session whose stop has been sent and not yet answered.
	stopping string
	// progress is what each subagent was last seen to do.
	progress map[string]string

	focus               focus
	composer, rewording *editor
	drafts              drafts
	selected            item
	outbox              []*outgoing
	choice              choice
	rewind              *rewindPlan
	picker              *picker
	// unedited is the text that the rewording editor began with, at the session's seq editSeen.
	unedited string
	editSeen int64
	// escaped is when Esc last left an editor or a list.
	escaped time.Time
	// answers holds what was typed for each open question, and answering names the one on show.
	// answersOf keeps the answers of every session that this chat has opened.
	answers   map[string]*answerDraft
	answersOf map[string]map[string]*answerDraft
	answering string
	// displaced is when the question on show was last closed by somebody else.
	displaced time.Time
	// strayKeys has the keys whose next press may be meant for a question that has closed, and
	// would do something else in the composer.
	strayKeys []string
	notice    string

	// lastRequest is closed once every request so far has ended.
	lastRequest chan struct{}
	requests    int
	quitArmed   bool
	quitting    bool
	fatal       error
}

func newModel(work context.Context, opts Options, profile colorprofile.Profile) *model {
	m := &model{
		Options: opts, work: work, closeSession: func() {}, profile: profile, page: page{width: 80, spaced: true},
		composer: newEditor(), rewording: newEditor(), lastRequest: make(chan struct{}), info: opts.Session,
	}
	m.answersOf = map[string]map[string]*answerDraft{}
	close(m.lastRequest)
	return m
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	// Nothing can be laid out before the size is known.
	if size, is := msg.(tea.WindowSizeMsg); is {
		m.page.width, m.height = max(size.Width-1, 8), max(size.Height, 3)
		if m.thread == nil {
			m.open(m.Session)
		}
	}
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case func() tea.Cmd:
		cmd = msg()
	case logged:
		m.page.note(faint, string(msg))
	case tea.PasteMsg:
		m.noteSeen()
		if m.editor() == nil {
			m.focus = onComposer
		}
		m.editor().insert(pasted(msg.Content))
	case tea.KeyPressMsg:
		m.noteSeen()
		if m.thread != nil && !m.quitting {
			cmd = m.press(msg)
		} else if m.thread == nil {
			cmd = m.composer.press(msg)
		} else if msg.String() == "ctrl+c" {
			m.abandonRequests()
		}
	}
	if m.thread == nil {
		return m, cmd
	}
	if m.quitting {
		m.printUnsent()
	} else {
		m.syncQuestions()
	}
	m.keepEdit()
	m.restoreDraft()
	m.watchSubagents()
	if e := m.editor(); e != nil {
		e.resize(m.page.width-2, min(max(m.height/3, 1), 10))
	}
	return m, tea.Batch(cmd, m.sendNext(), m.loadSessions(), m.tick(), m.flush())
}

// editor returns the editor that has the keys, if any does.
func (m *model) editor() *editor {
	switch m.focus {
	case onComposer:
		return m.composer
	case onRewording, onResending:
		return m.rewording
	case onPicker:
		return m.picker.search
	case onQuestion:
		return m.answers[m.answering].editor
	}
	return nil
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	armed := m.quitArmed
	m.notice, m.quitArmed = "", false
	switch key.String() {
	case "ctrl+c":
		if armed {
			return m.quit()
		}
		if m.focus == onComposer {
			m.drafts.attachments = nil
		}
		if e := m.editor(); e != nil && e != m.rewording { // keepEdit saves that one
			m.drafts.discard(e.text())
			e.set("")
		}
		if m.focus == onQuestion {
			m.answers[m.answering].denying = false
		}
		m.focus, m.quitArmed = onComposer, true
		return nil
	case "esc":
		if m.focus != onComposer {
			m.escaped = time.Now()
		}
	case "ctrl+o":
		return m.openQuestion()
	case "ctrl+p":
		return m.pause()
	case "ctrl+r":
		return m.resume()
	}
	switch m.focus {
	case onList:
		return m.pressInList(key)
	case onRewording:
		return m.pressInRewording(key)
	case onQuestion:
		return m.pressInQuestion(key)
	case onChoice:
		return m.pressInChoice(key)
	case onResending:
		return m.pressInResending(key)
	case onRewind:
		return m.pressInRewind(key)
	case onPicker:
		return m.pressInPicker(key)
	}
	return m.pressInComposer(key)
}

// flush prints the finished rows. Commands run side by side, so only one batch
// is under way at a time, and the program ends after the last.
func (m *model) flush() tea.Cmd {
	if m.printing {
		return nil
	}
	if len(m.page.rows) == 0 {
		if m.quitting && m.requests == 0 {
			return tea.Quit
		}
		return nil
	}
	// Printed rows bypass the renderer, and with it the terminal's colour profile.
	var text strings.Builder
	_, _ = (&colorprofile.Writer{Forward: &text, Profile: m.profile}).WriteString(strings.Join(m.page.rows, "\n"))
	if text.Len() == 0 {
		text.WriteByte(' ') // an empty string would print no row
	}
	m.page.rows, m.printing = nil, true
	return tea.Sequence(tea.Println(text.String()), func() tea.Msg {
		return func() tea.Cmd { m.printing = false; return nil }
	})
}

func (m *model) tick() tea.Cmd {
	if m.ticking || m.info.Status != event.Running && m.info.Status != event.Stopping && !m.info.Compacting && !m.info.Rewinding && !m.restarting && !m.switching {
		return nil
	}
	m.ticking = true
	return tea.Tick(tickEvery, func(time.Time) tea.Msg {
		return func() tea.Cmd { m.ticking = false; m.frame++; return nil }
	})
}

// request runs do on the open session, after the requests before it. The event loop then
// runs done, if there is one.
func (m *model) request(do func(context.Context, *client.Session) error, done func(error)) tea.Cmd {
	return m.inOrder(m.requestNow(m.info.ID, do, done))
}

// prepare is request for a change that the messages typed after it rely on, such as another agent.
// They wait in the outbox until it has ended.
func (m *model) prepare(do func(context.Context, *client.Session) error, done func(error)) tea.Cmd {
	m.preparing++
	return m.request(do, func(err error) {
		m.preparing--
		done(err)
	})
}

// requestNow is request for any session, and waits for no other.
func (m *model) requestNow(session string, do func(context.Context, *client.Session) error, done func(error)) tea.Cmd {
	return m.start(func() error { return m.Link.Try(m.work, session, do) }, done)
}

// inOrder has requests reach the server in the order of their keys.
func (m *model) inOrder(request tea.Cmd) tea.Cmd {
	before, ended := m.lastRequest, make(chan struct{})
	m.lastRequest = ended
	return func() tea.Msg {
		<-before
		defer close(ended)
		return request()
	}
}

// start runs do outside the event loop, and then done inside it. The program outlasts both.
func (m *model) start(do func() error, done func(error)) tea.Cmd {
	m.requests++
	return func() tea.Msg {
		err := do()
		m.post(func() tea.Cmd {
			m.requests--
			if done != nil {
				done(err)
			} else if err != nil {
				m.notice = err.Error()
			}
			return nil
		})
		return nil
	}
}

// quit ends the program once requests have ended and every row is printed.
func (m *model) quit() tea.Cmd {
	if m.thread == nil {
		return tea.Quit
	}
	m.closeSession()
	m.thread.endReply()
	m.drafts.unsent = append(m.drafts.unsent, draft{text: m.composer.text()}, draft{text: m.endEdit()})
	for _, answers := range m.answersOf {
		for _, s := range answers {
			if s.sent == 0 {
				m.drafts.unsent = append(m.drafts.unsent, draft{text: s.typed()})
			}
		}
		clear(answers)
	}
	m.composer.set("")
	m.focus, m.quitting = onComposer, true
	return nil
}
