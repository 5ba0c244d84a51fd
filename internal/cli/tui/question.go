package tui

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// Glance is how long a person may still believe that a question which has closed is on show.
const Glance = 2 * time.Second

// answerDraft is an open question, and what has been typed for it.
type answerDraft struct {
	event.Question
	editor *editor
	// words is the question in full. Printed says that it is in the scrollback,
	// because the live area is too small for it.
	words   string
	printed bool
	denying bool
	// usurper says that it took the place of a question that closed elsewhere. The first
	// approval of it may have been meant for that one.
	usurper bool
	// seen covers the steers that were on show when the person began to type.
	seen int64
	// sent counts the answers and dismissals from here that were not refused.
	sent int

	fields []render.Field
	values []string
	field  int
}

// syncQuestions keeps an answerDraft for each open question. When the one in focus
// closes, the keys go back to the composer, and never on to the next.
func (m *model) syncQuestions() {
	for id, s := range m.answers {
		if !slices.ContainsFunc(m.info.Questions, func(q event.Question) bool { return q.ID == id }) {
			delete(m.answers, id)
			if id == m.answering && s.sent == 0 {
				m.displace(s)
			}
			m.keepTyped(s)
		}
	}
	if m.focus == onQuestion && m.answers[m.answering] == nil {
		m.focus = onComposer
	}
	for _, q := range m.info.Questions {
		if m.answers[q.ID] == nil {
			s, bare := newAnswerDraft(q), q
			bare.Schema = nil // the fields are drawn apart
			s.words = render.Wording(bare, m.info.ID)
			for _, d := range m.info.Delegations {
				if d.Session == q.Session {
					s.words = strings.Replace(s.words, "subagent "+q.Session, "subagent "+q.Session+" (“"+render.Line(d.Label, excerptWidth)+"”)", 1)
				}
			}
			m.answers[q.ID] = s
		}
		if s := m.answers[q.ID]; !slices.Equal(s.Steers, q.Steers) {
			s.Steers, s.printed = q.Steers, false
		}
	}
	// The question on show stays there until it closes, whatever else is asked.
	if m.answers[m.answering] == nil && len(m.info.Questions) > 0 {
		m.answering = m.info.Questions[0].ID
		m.answers[m.answering].usurper = time.Since(m.displaced) < Glance
	}
	// Wait for the thread to catch up, so that the question is printed at its end.
	if s := m.shownAnswer(); s != nil && !s.printed && m.thread.seq >= m.info.Seq && m.layout().questionCut {
		s.printed = true
		m.page.gap()
		m.page.add(s.wording(m.page.width)...)
	}
}

// displace notes that the question on show has closed elsewhere. If an answer was typed, it becomes
// the draft, and Enter still sends what the person meant to say.
func (m *model) displace(s *answerDraft) {
	if m.displaced = time.Now(); m.focus != onQuestion {
		return
	}
	if m.strayKeys = []string{"esc", "tab", "ctrl+x"}; strings.TrimSpace(s.typed()) == "" {
		m.strayKeys = append(m.strayKeys, "enter")
	}
}

// keepTyped moves an answer whose question has closed to the composer. If it is
// still being typed it displaces the draft, or its end would be sent alone.
func (m *model) keepTyped(s *answerDraft) {
	typed := s.typed()
	if s.sent > 0 || strings.TrimSpace(typed) == "" {
		return
	}
	if !m.quitting { // quitting drops the answerDrafts of open questions too, and keeps no draft
		m.page.add(paragraphs("  ", warning, "Too late to answer: the question has closed. What you typed is kept as a draft.", m.page.width)...)
	}
	d := &m.drafts
	if m.focus != onQuestion || m.answering != s.ID {
		d.unsent = append(d.unsent, draft{text: typed})
		return
	}
	if !m.composer.empty() {
		d.unsent = slices.Insert(d.unsent, 0, draft{text: m.composer.text()})
	}
	m.composer.set(typed)
}

// typed returns the person's own words. A form's present field comes last.
func (s *answerDraft) typed() string {
	text := s.editor.text()
	if verdict := render.Verdict(s.Question, text); verdict != nil && s.Kind == event.ApprovalQuestion && !s.denying {
		return verdict.Reason
	}
	if len(s.fields) == 0 {
		return text
	}
	s.values[s.field] = text
	var lines []string
	for n := range s.fields {
		if i := (s.field + 1 + n) % len(s.fields); s.values[i] != s.fields[i].Default {
			lines = append(lines, s.fields[i].Name+": "+s.values[i])
		}
	}
	return strings.Join(lines, "\n")
}

func newAnswerDraft(q event.Question) *answerDraft {
	s := &answerDraft{Question: q, editor: newEditor(), fields: render.Fields(q.Schema)}
	for _, field := range s.fields {
		s.values = append(s.values, field.Default)
	}
	if len(s.values) > 0 {
		s.editor.set(s.values[0])
	}
	return s
}

func (m *model) shownAnswer() *answerDraft {
	if m.focus == onPicker {
		return nil
	}
	return m.answers[m.answering]
}

// openQuestion moves to the question on show, or from one to the next.
func (m *model) openQuestion() tea.Cmd {
	questions := m.info.Questions
	if len(questions) == 0 {
		m.notice = "No question is open."
		return nil
	}
	if m.focus == onQuestion {
		at := slices.IndexFunc(questions, func(q event.Question) bool { return q.ID == m.answering })
		m.answering = questions[(at+1)%len(questions)].ID
	}
	m.focus, m.strayKeys = onQuestion, nil
	return nil
}

// noteSeen records the steers on show as the person begins an answer. One that turns
// up between "y" and Enter has not been read, and must skip the call.
func (m *model) noteSeen() {
	if s := m.answers[m.answering]; m.focus == onQuestion && s.editor.empty() && (s.printed || !m.layout().questionCut) {
		s.seen = render.Seen(s.Question)
	}
}

func (m *model) pressInQuestion(key tea.KeyPressMsg) tea.Cmd {
	s, name := m.answers[m.answering], key.String()
	switch {
	case name == "esc":
		if m.focus = onComposer; s.Kind == event.ApprovalQuestion {
			m.drafts.discard(s.typed())
			s.denying = false
			s.editor.set("")
		}
		return nil
	case name == "ctrl+x":
		return m.resolve(s, func(ctx context.Context, session *client.Session) error { return session.Dismiss(ctx, s.ID, "") })
	case len(s.fields) > 0 && s.navigate(name):
		return nil
	case name != "enter":
		return s.editor.press(key)
	}
	answer, problem := s.answer()
	if m.notice = problem; answer == nil {
		return nil
	}
	return m.resolve(s, func(ctx context.Context, session *client.Session) error { return session.Answer(ctx, s.ID, *answer) })
}

// resolve sends an answer or a dismissal. A refusal can come after the answerDraft has gone.
func (m *model) resolve(s *answerDraft, do func(context.Context, *client.Session) error) tea.Cmd {
	s.sent++
	answers := m.answers // by then the chat may show another session
	return m.request(do, func(err error) {
		if err == nil {
			return
		}
		if s.sent, m.notice = s.sent-1, err.Error(); answers[s.ID] != s {
			m.keepTyped(s)
		}
	})
}

// navigate moves among a form's fields or a field's choices, if key does that.
func (s *answerDraft) navigate(key string) bool {
	step, choices := 1, s.fields[s.field].TypedChoices()
	if key == "up" || key == "shift+tab" || key == "left" {
		step = -1
	}
	switch {
	case key == "up", key == "down", key == "tab", key == "shift+tab", key == "enter" && s.field < len(s.fields)-1:
		s.values[s.field] = s.editor.text()
		s.field = (s.field + step + len(s.fields)) % len(s.fields)
		s.editor.set(s.values[s.field])
	case (key == "left" || key == "right") && len(choices) > 0:
		at := slices.Index(choices, s.editor.text())
		if at < 0 && step < 0 {
			at = 0
		}
		s.editor.set(choices[(at+step+len(choices))%len(choices)])
	default:
		return false
	}
	return true
}

// answer returns what Enter sends, or else what is missing.
func (s *answerDraft) answer() (answer *event.Answer, problem string) {
	typed := s.editor.text()
	switch {
	case s.denying:
		return &event.Answer{Approve: new(false), Reason: strings.TrimSpace(typed)}, ""
	case s.Kind == event.ApprovalQuestion:
		switch verdict := render.Verdict(s.Question, typed); {
		case verdict == nil:
			return nil, "Type y or n, then press enter. Put a colon before any other words."
		case *verdict.Approve && s.usurper:
			s.usurper = false
			return nil, "This approval took the place of a question that closed elsewhere. Read it, and press enter again to approve."
		case *verdict.Approve:
			verdict.Seen = s.seen
			return verdict, ""
		case verdict.Reason != "":
			return verdict, ""
		}
		s.denying = true
		s.editor.set("")
		return nil, ""
	case s.Kind != event.FormQuestion:
		if strings.TrimSpace(typed) == "" {
			return nil, "Type an answer, or press ctrl+x to dismiss the question."
		}
		return &event.Answer{Text: typed}, ""
	case len(s.fields) == 0:
		if !json.Valid([]byte(typed)) {
			return nil, "This form takes JSON, such as {}."
		}
		return &event.Answer{Values: json.RawMessage(typed)}, ""
	}
	s.values[s.field] = typed
	for i, field := range s.fields {
		wrong := field.Problem(s.values[i])
		if wrong != "" && problem == "" {
			s.field = i
			s.editor.set(s.values[i])
		}
		problem = strings.TrimSpace(problem + " " + wrong)
	}
	if problem != "" {
		return nil, problem
	}
	encoded, err := render.FormValues(s.fields, s.values)
	if err != nil {
		return nil, err.Error()
	}
	return &event.Answer{Values: encoded}, ""
}

var questionBar = plain.Foreground(lipgloss.Yellow).Render("┃ ")

func (s *answerDraft) wording(width int) []string {
	head, body, _ := strings.Cut(strings.ReplaceAll(s.words, "\n  ? ", "\n"), "\n")
	rows := paragraphs(questionBar, bold, head, width)
	if s.Kind != event.ApprovalQuestion {
		return append(rows, paragraphs(questionBar, plain, body, width)...)
	}
	rows = append(rows, verbatim(questionBar, plain, body, width)...)
	// The steers have no bar, so that a command cannot imitate them.
	if len(s.Steers) > 0 {
		rows = append(rows, paragraphs("", modeStyles[event.Steer], render.Steers(s.Question), width)...)
	}
	return rows
}

// fieldRows has one row for each field of a form.
func (s *answerDraft) fieldRows(focused bool) (rows []string) {
	for i, field := range s.fields {
		mark, value := "  ", s.values[i]
		if i == s.field {
			if value = s.editor.text(); focused {
				mark = bold.Render("▸ ")
			}
		}
		row := faint.Render(field.String())
		if value != "" {
			row = render.Line(field.Name, excerptWidth) + ": " + bold.Render(render.Line(value, lineLimit))
		}
		rows = append(rows, questionBar+mark+row)
	}
	return rows
}

// prompt returns what to type, and the keys that apply.
func (s *answerDraft) prompt() (label, keys string) {
	const leave = " · ctrl+x dismiss · esc back"
	switch {
	case s.denying:
		return "Why not? (optional)", "enter deny · esc back"
	case s.Kind == event.ApprovalQuestion && !s.editor.empty() && s.seen < render.Seen(s.Question):
		return "A steer came while you typed, so approving skips the call. To run it anyway, type your answer again.", "ctrl+u clear · enter send · esc back"
	case s.Kind == event.ApprovalQuestion:
		return "Allow it? " + render.VerdictHelp(s.Question), "y enter approve · n enter deny, with a reason · esc back"
	case s.Kind != event.FormQuestion:
		return "Your answer", "enter answer" + leave
	case len(s.fields) == 0:
		return "JSON that fits " + render.Line(string(s.Schema), lineLimit), "enter submit" + leave
	}
	keys = "enter next"
	if s.field == len(s.fields)-1 {
		keys = "enter submit"
	}
	if len(s.fields[s.field].TypedChoices()) > 0 {
		keys += " · ←→ choose"
	}
	return s.fields[s.field].String(), keys + " · ↑↓ field" + leave
}
