package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

// questionStartRows is how much stays in view of a question that is too long for the screen.
const questionStartRows = 5

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// layout is the live area. It is never taller than the terminal, or its top
// would leak into the scrollback.
type layout struct {
	rows []string
	// inputRow is where the editor starts.
	inputRow    int
	questionCut bool
}

func (m *model) View() tea.View {
	if m.quitting && m.requests > 0 {
		return tea.NewView(clip(faint.Render("waiting for the server to confirm what you sent · ctrl+c leaves now"), m.page.width))
	} else if m.thread == nil || m.quitting {
		return tea.NewView("")
	}
	l := m.layout()
	for i, row := range l.rows {
		l.rows[i] = clip(row, m.page.width)
	}
	screen := tea.NewView(strings.Join(l.rows, "\n"))
	if e := m.editor(); e != nil {
		screen.Cursor = e.cursor(l.inputRow)
	}
	return screen
}

// layout shares the terminal's rows among the parts of the live area, the most needed first.
func (m *model) layout() (l layout) {
	room := max(m.height-1, 3)
	// take returns as many rows as there is room for, around the one to keep.
	take := func(rows []string, keep, limit int) []string {
		n := max(min(len(rows), room, limit), 0)
		room -= n
		start := max(min(keep-n/2, len(rows)-n), 0)
		return rows[start : start+n]
	}
	all := func(rows ...string) []string { return take(rows, 0, room) }

	label, keys := m.prompt()
	input := all(m.inputRows()...)
	status := all(m.status())
	hint := all(faint.Render("  " + keys))
	var notice, heading, question, fields, sessions []string
	if m.notice != "" {
		notice = take(paragraphs("  ", warning, m.notice, m.page.width), 0, 4)
	}
	if label != "" {
		heading = take(paragraphs("  ", bold, label, m.page.width), 0, 6)
	}
	if s := m.shownAnswer(); s != nil {
		question = s.wording(m.page.width)
		// What is printed above may show only its end, so its start stays in view here.
		if fits := room - min(len(s.fields)+2, room/2); len(question) > fits {
			start := min(max(fits-1, 1), questionStartRows, len(question))
			more := "… " + view.Count(len(question)-start, "more line") + ". Scroll up: all of it is printed above."
			question, l.questionCut = append(question[:start], questionBar+warning.Render(more)), true
		}
		question = all(question...)
		fields = take(s.fieldRows(m.focus == onQuestion), s.field, room)
	}
	if m.focus == onPicker {
		sessions = take(m.pickerRows(), m.picker.at, pickerHeight)
	}
	attachments, outbox := all(m.attachmentRows()...), take(m.outboxRows(), 0, room/2)
	aside := take(m.thread.asideRows(), 0, room/2)
	pending, at := m.pendingRows()
	calls, callAt := m.callRows()
	partial := append(m.thread.reasoning.live(), m.thread.text.live()...)
	if shown := take(pending, at, max(room-min(len(calls)+len(partial), room/2), 1)); len(shown) < len(pending) && len(status) > 0 {
		status[0] += faint.Render(" · " + view.Count(len(m.info.Inbox), "message") + " pending")
		pending = shown
	}
	calls = take(calls, callAt, room)
	partial = take(partial, len(partial), room)
	var gap []string
	if !m.page.spaced || len(partial)+len(calls) > 0 {
		gap = all("")
	}
	l.rows = slices.Concat(partial, calls, gap, aside, status, pending, outbox, question, fields, sessions, attachments, notice, heading)
	l.inputRow = len(l.rows)
	l.rows = slices.Concat(l.rows, input, hint)
	return l
}

func (m *model) inputRows() []string {
	e, mark := m.editor(), bold.Render("❯ ")
	if e == nil {
		return []string{faint.Render("❯ " + render.Line(m.composer.area.Value(), lineLimit))}
	}
	if m.focus == onComposer {
		mark = modeStyles[m.enterMode()].Render("❯ ")
	}
	return e.rows(mark)
}

func (m *model) status() string {
	t, turn := m.thread, m.thread.turn
	where := fmt.Sprintf("turn %d, step %d", turn.Turn, turn.Step)
	// The thread has only the latest events, which may all have come since the open turn last changed.
	openBefore := turn.Turn == 0 && m.info.TurnOpen
	if openBefore {
		where = fmt.Sprintf("turn %d", m.info.Turn)
	}
	spin := code.Render(string(spinner[m.frame%len(spinner)])) + " "
	switch {
	case m.restarting:
		return spin + "changing the model"
	case m.switching:
		return spin + "opening the other session"
	case m.lost:
		return warning.Render("! connection lost") + faint.Render(" · waiting for the server to come back")
	case m.info.Rewinding:
		return spin + "rewinding"
	case m.info.Status == event.Stopping || m.stopping == m.info.ID && t.turnIsOpen():
		return spin + "stopping " + faint.Render(where)
	case t.compacting:
		return spin + "compacting" + faint.Render(" · esc stops")
	case m.info.Status == event.Paused:
		return bold.Render("‖ paused") + faint.Render(" · ctrl+r resumes")
	case m.info.Needs == event.NeedResume:
		return bold.Render("‖ a subagent is paused") + faint.Render(" · ctrl+r resumes")
	case m.info.Status == event.Waiting:
		return bold.Render("? waiting for you") + faint.Render(" · "+where+" · "+view.Count(len(m.info.Questions), "question"))
	case time.Until(turn.RetryAt) > 0:
		return spin + warning.Render(fmt.Sprintf("trying again in %v", time.Until(turn.RetryAt).Truncate(time.Second)+time.Second)) + faint.Render(" · "+where+" · esc stops")
	// A turn is also let go of while its subagents work.
	case t.turnIsOpen() && !turn.Taken && !slices.ContainsFunc(t.running, func(r runningCall) bool { return r.Subagent != "" }):
		return spin + "waiting for a worker" + faint.Render(fmt.Sprintf(" · turn %d · esc stops", turn.Turn))
	case t.turnIsOpen() || openBefore:
		if m.info.Compacting {
			where += " · compacts before the next"
		}
		return spin + "working" + faint.Render(" · "+where+" · esc stops")
	}
	return m.idleStatus()
}

// idleStatus says how a session came to rest, and what would move it on.
func (m *model) idleStatus() string {
	state, hints := faint.Render("○ idle"), ""
	switch outcome := m.info.Outcome; {
	case m.info.Closed:
		return faint.Render("○ closed · this session takes no more messages")
	case slices.ContainsFunc(m.info.Rewound, func(r event.SeqRange) bool { return r.Has(m.info.TurnSeq) }):
	case outcome == event.Failed:
		state, hints = warning.Render("! the last turn failed"), " · /retry tries again"
	case outcome == event.MaxSteps, outcome == event.MaxTokens:
		state, hints = warning.Render("! the last turn reached a limit"), " · /retry goes on"
	}
	if slices.ContainsFunc(m.info.Inbox, func(r event.Receipt) bool { return r.Held }) {
		hints += " · ctrl+r releases what is held"
	} else if len(m.info.Background) > 0 {
		hints += " · esc stops what runs in the background"
	}
	return state + faint.Render(hints)
}

func (m *model) mark(it item) (mark string, selected bool) {
	if it == m.selected && (m.focus == onList || m.focus == onRewording) {
		return bold.Render("▸ "), true
	}
	return "  ", false
}

// pendingRows draws the pending messages, and returns the row of the selection among them.
func (m *model) pendingRows() (rows []string, at int) {
	for _, r := range m.info.Inbox {
		mark, selected := m.mark(item{id: r.ID})
		if selected {
			at = len(rows)
		}
		if r.TextLeftOut > 0 {
			r.Text = "(" + view.Count(r.TextLeftOut, "byte") + " of text)"
		}
		wait := "waits for " + m.thread.waitsFor(r)
		if len(r.RelayedTo) > 0 {
			wait += " · read by " + view.Count(len(r.RelayedTo), "subagent")
		}
		rows = append(rows, m.messageRows(mark+modeStyles[r.Mode].Render(render.Mode(r))+faint.Render(render.Origin(r))+" ", render.Message(r), wait)...)
	}
	return rows, at
}

// messageRows puts a message's start and its state on one row, or on two if that is too narrow.
func (m *model) messageRows(head, said, state string) []string {
	said, state = render.Line(said, lineLimit), faint.Render(" · "+state)
	if room := m.page.width - ansi.StringWidth(head+state); room >= min(ansi.StringWidth(said), 20) {
		return []string{head + clip(said, room) + state}
	}
	return []string{head + said, "  " + state}
}

// waitsFor says what the model is busy with, where that is not a reply.
func (t *thread) waitsFor(r event.Receipt) string {
	switch {
	case r.WaitingOn == event.OnModel && t.compacting:
		return "the compaction to finish"
	case r.WaitingOn == event.OnModel && !t.turn.RetryAt.IsZero():
		return "the next attempt"
	}
	return inert(render.WaitsFor(r))
}

// callRows draws the running calls, and returns the row of the selection among them.
func (m *model) callRows() (rows []string, at int) {
	if len(m.thread.running) > 0 && !m.thread.inCalls && !m.page.spaced {
		rows = append(rows, "")
	}
	for _, r := range m.thread.running {
		mark, selected := m.mark(item{id: r.ID, isCall: true})
		if selected {
			at = len(rows)
		}
		if mark += code.Render("● "); r.Stopping {
			mark += faint.Render("(cancelling) ")
		} else if r.Detached {
			mark += faint.Render("(in the background) ")
		}
		rows = append(rows, mark+callTitle(r.Tool, r.Gist))
		if r.Subagent != "" {
			rows = append(rows, callMargin+faint.Render(render.Line("subagent "+r.Subagent+" · "+m.progress[r.Subagent], lineLimit)))
		}
		tail := outputLines(r.tail)
		for _, line := range tail[max(len(tail)-tailRows, 0):] {
			rows = append(rows, callMargin+faint.Render("┆ "+inert(line)))
		}
	}
	for _, work := range m.background() {
		mark, selected := m.mark(item{id: work.ID, isCall: true})
		if selected {
			at = len(rows)
		}
		state := "(in the background) "
		if work.Stopping {
			state = "(stopping) "
		}
		rows = append(rows, mark+code.Render("● ")+faint.Render(state)+callTitle(work.Tool, view.Gist(work.Input)))
	}
	for _, call := range m.info.Deferred {
		mark, selected := m.mark(item{call.ID, true, call.Session})
		if selected {
			at = len(rows)
		}
		state := "waits for its result"
		if !call.Expires.IsZero() {
			state += " until " + render.Time(call.Expires)
		}
		rows = append(rows, m.messageRows(mark+code.Render("◌ ")+callTitle(call.Tool, ""), call.Note, state)...)
	}
	if call := m.thread.draft; call != nil {
		rows = append(rows, faint.Render(fmt.Sprintf("  … writing call %d: ", call.Index+1))+callTitle(call.Tool, call.Gist))
	}
	return rows, at
}

// prompt returns what the editor is for, unless that is a message, and the keys
// that apply.
func (m *model) prompt() (label, keys string) {
	found := matchingCommands(m.composer.area.Value())
	switch {
	case m.quitArmed:
		return "", "ctrl+c again quits"
	case m.focus == onQuestion:
		return m.answers[m.answering].prompt()
	case m.focus == onChoice:
		return m.choice.question(m.choice.message), m.choice.key + " " + m.choice.verb + " · ↑↓ another message · esc back"
	case m.focus == onRewind:
		return m.rewindPrompt()
	case m.focus == onResending:
		return "Edit the message. Nothing changes until you have seen what going back would undo.", "enter go on · ctrl+j new line · esc back"
	case m.focus == onPicker:
		return m.picker.prompt()
	case m.focus == onRewording:
		return "Edit the message", "enter save · ctrl+j new line · esc back"
	case m.focus == onList && !slices.Contains(m.items(), m.selected):
		return "", "what you selected has left the list · ↑↓ select · esc back"
	case m.focus == onList && m.selected.isCall:
		return "", "x cancel this call · ↑↓ select · esc back"
	case m.focus == onList:
		return "", changeKeys(m.selectedMessage()) + " · esc back"
	case len(found) == 1:
		return "", found[0].usage() + ": " + found[0].help
	case len(found) == len(commands()):
		return "", "/help lists the commands · tab completes one"
	case len(found) > 1:
		for _, c := range found {
			keys += "/" + c.name + " "
		}
		return "", keys
	}
	switch {
	case m.info.Closed:
		keys = "/sessions opens another session"
	case len(m.info.Questions) > 0:
		keys = "ctrl+o answer · enter steer · tab queue · esc stop"
	case m.turnIsOpen():
		keys = "enter steer · tab queue · ctrl+t context · ctrl+x now"
	default:
		keys = "enter send · ctrl+j new line · ctrl+t context"
	}
	if len(m.items()) > 0 {
		keys += " · ctrl+l select"
	}
	return "", keys + " · /help"
}
