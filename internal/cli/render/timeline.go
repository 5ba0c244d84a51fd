package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// The margins keep what people and models say apart from the timeline's own
// lines, which their text therefore cannot imitate.
const (
	userMargin  = "  > "
	modelMargin = "  │ "
	// noticeMargin is for a message that no person sent to this session.
	noticeMargin = "  ~ "
	asideMargin  = "  ┊ "
	draftMargin  = "  … writing "
	outputMargin = "    ┆ "
)

// These bound what is shown of long text, in characters or lines.
const (
	excerptWidth = 60
	inputWidth   = 70
	noteWidth    = 140
	detailWidth  = 90
	detailLines  = 3
	// outputLines is for the output of a command that had ended before it was seen.
	outputLines = 10
)

// Timeline prints the updates of a session's view as they come.
type Timeline struct {
	// Hint returns the lines that say how to answer an open question. If it is nil, the
	// caller puts the questions, and the timeline shows only how each was closed.
	Hint func(event.Question) string

	session string
	w       io.Writer
	out     strings.Builder
	// midLine says that the last line written has no end yet, and margin is how it began.
	midLine bool
	margin  string
	// printedReply is what has been printed of the open step's reply.
	printedReply strings.Builder
	// draftIndex is that of the last draft that was printed.
	draftIndex int
	// streamedCalls has the running calls of which some output has been printed.
	streamedCalls map[string]bool
	// printedSteers has each open question that was printed, with the steers shown below it.
	printedSteers map[string][]event.WaitingSteer
}

// NewTimeline returns a timeline of a session that writes to w.
func NewTimeline(w io.Writer, session string) *Timeline {
	return &Timeline{w: w, session: session, streamedCalls: map[string]bool{}, printedSteers: map[string][]event.WaitingSteer{}}
}

// Show prints what an update adds, if anything.
func (t *Timeline) Show(u event.Update) error {
	switch {
	case u.Message != nil:
		t.showMessage(u.Message)
	case u.Text != nil && u.Text.Kind == event.TextDelta:
		t.printedReply.WriteString(u.Text.Text)
		t.quote(modelMargin, u.Text.Text)
	case u.Text != nil && u.Text.Kind == event.OutputDelta:
		t.showOutput(u.Text)
	case u.Draft != nil:
		t.showDraft(u.Draft)
	case u.Reply != nil:
		t.showReply(u.Reply)
	case u.Call != nil:
		t.showCall(u.Call)
	case u.Question != nil && u.Question.Resolution != "":
		t.showClosedQuestion(u.Question)
	case u.Turn != nil && u.Turn.Change == event.ChangeStarted:
		t.linef("── turn %d", u.Turn.Turn)
	case u.Turn != nil && u.Turn.Change == event.ChangeEnded:
		t.linef("── %s", TurnEnd(u.Turn))
		t.out.WriteByte('\n')
	case u.Stop != nil:
		t.linef("■ stop requested")
	case u.Rewind != nil:
		t.showRewind(u.Rewind)
	case u.Aside != nil:
		t.showAside(u.Aside)
	case u.Note != nil:
		t.showNote(u.Note, u.Time)
	case u.Session != nil && t.Hint != nil:
		t.showOpenQuestions(u.Session.Questions)
	}
	return t.flush()
}

// EndLine ends a reply's line, so that something else can be printed.
func (t *Timeline) EndLine() error {
	t.endLine()
	return t.flush()
}

func (t *Timeline) showMessage(m *event.MessageView) {
	mode := modeName(m.Mode, m.Urgent, m.Held)
	var when string
	if !m.DeliverAt.IsZero() {
		when = " for " + Time(m.DeliverAt)
	}
	switch m.Change {
	case event.ChangeAccepted:
		t.linef("+ %s %s%s accepted%s: %s", mode, m.ID, Origin(m.Receipt), when, Line(Message(m.Receipt), excerptWidth))
	case event.ChangeDue:
		t.linef("· %s is due", m.ID)
	case event.ChangeDelivered:
		t.showDelivery(m.Receipt)
	case event.ChangeRelayed:
		t.linef("→ %s", Relayed("steer "+m.ID, m.Receipt))
	case event.ChangeReworded:
		t.linef("· %s reworded: %s", m.ID, Line(m.Text, excerptWidth))
	case event.ChangePlaced:
		t.linef("· %s changed to %s%s", m.ID, mode, when)
	case event.ChangeMoved:
		t.linef("· %s moved in the queue", m.ID)
	case event.ChangeHeld:
		t.linef("· %s held: it waits for %s", m.ID, heldUntil(m.Receipt))
	case event.ChangeReleased, event.ChangeCancelled:
		t.linef("· %s %s", m.ID, m.Change)
	case event.ChangeRejected:
		t.linef("! %s rejected: %s", m.ID, m.Reason)
	case event.ChangeRedacted:
		t.linef("· %s redacted: the model no longer sees it", m.ID)
	}
}

func (t *Timeline) showDelivery(m event.Receipt) {
	where := fmt.Sprintf("lands in turn %d, step %d", m.Turn, m.Step)
	if m.Imported {
		where = importedWords
	}
	t.linef("→ %s %s%s %s", modeName(m.Mode, m.Urgent, m.Held), m.ID, Origin(m), where)
	margin := userMargin
	if view.From(m) != "" {
		margin = noticeMargin
	}
	t.quote(margin, Message(m))
	t.endLine()
}

// showDraft prints a call's tool at once. Its gist goes on the same line, unless
// something else has been printed meanwhile.
func (t *Timeline) showDraft(d *event.DraftView) {
	if t.draftIndex != d.Index || !t.midLine || t.margin != draftMargin {
		t.endLine()
		t.quote(draftMargin, Line(d.Tool, excerptWidth))
		t.draftIndex = d.Index
	}
	if d.Gist != "" {
		t.quote(draftMargin, " "+Line(d.Gist, inputWidth)+"\n")
	}
}

func (t *Timeline) showReply(reply *event.ReplyView) {
	t.endLine()
	// Printed text cannot be replaced, so a reply that was cut to less is not printed again.
	if !strings.HasPrefix(t.printedReply.String(), reply.Text) {
		t.quote(modelMargin, reply.Text)
		t.endLine()
	}
	t.printedReply.Reset()
	if reply.Words != "" {
		t.linef("  (%s)", Line(reply.Words, noteWidth))
	}
}

// showOpenQuestions prints each question that is new, or whose waiting steers have changed.
// The hint for an approval thus covers exactly the steers that are printed above it.
func (t *Timeline) showOpenQuestions(open []event.Question) {
	for _, q := range open {
		if steers, printed := t.printedSteers[q.ID]; !printed || !slices.Equal(steers, q.Steers) {
			t.printedSteers[q.ID] = q.Steers
			t.endLine()
			t.out.WriteString(Question(q, t.session) + "\n" + t.Hint(q) + "\n")
		}
	}
}

func (t *Timeline) showClosedQuestion(q *event.QuestionView) {
	if _, printed := t.printedSteers[q.ID]; !printed && t.Hint != nil {
		t.endLine()
		t.out.WriteString(Question(q.Question, t.session) + "\n")
	}
	delete(t.printedSteers, q.ID)
	t.linef("· %s %s", q.ID, Line(q.Words, noteWidth))
}

// showNote prints a note that was made at a given time. Its detail is cut to a few lines.
func (t *Timeline) showNote(note *event.NoteView, at time.Time) {
	line := "· " + note.Text
	if note.Warning {
		line = "! " + note.Text
	}
	if !note.RetryAt.IsZero() {
		line += fmt.Sprintf(" (trying again in %v)", note.RetryAt.Sub(at).Round(100*time.Millisecond))
	}
	if note.Background != nil {
		t.linef("%s  [%s]", line, note.Background.ID)
		t.showLastLines(note.Detail)
		return
	}
	t.linef("%s", line)
	lines := strings.FieldsFunc(note.Detail, func(r rune) bool { return r == '\n' })
	for _, line := range lines[:min(len(lines), detailLines)] {
		t.linef("%s%s", modelMargin, Line(line, detailWidth))
	}
	if more := len(lines) - detailLines; more > 0 {
		t.linef("  (%s, in the console and in watch --json)", view.Count(more, "more line"))
	}
}

func (t *Timeline) linef(format string, args ...any) {
	t.endLine()
	line := strings.ReplaceAll(Text(fmt.Sprintf(format, args...)), "\n", " ")
	t.out.WriteString(strings.TrimRight(line, " ") + "\n")
}

func (t *Timeline) quote(margin, text string) {
	if margin != t.margin {
		t.endLine()
		t.margin = margin
	}
	for line := range strings.Lines(Text(text)) {
		if !t.midLine {
			t.out.WriteString(margin)
		}
		t.out.WriteString(line)
		t.midLine = !strings.HasSuffix(line, "\n")
	}
}

func (t *Timeline) endLine() {
	if t.midLine {
		t.out.WriteByte('\n')
		t.midLine = false
	}
}

func (t *Timeline) flush() error {
	if t.out.Len() == 0 {
		return nil
	}
	defer t.out.Reset()
	_, err := io.WriteString(t.w, t.out.String())
	return err
}
