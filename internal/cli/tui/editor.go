package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

const (
	// Longer text stands in the editor as a label. The text area slows down with
	// its content, and cuts it at 10,000 lines.
	foldLines = 200
	foldBytes = 16 << 10
	// tabSign stands for a tab, which the text area would turn into spaces.
	tabSign = '␉'
)

// editor is a text area that gives back what was put in it.
type editor struct {
	area textarea.Model
	// folded holds pairs of a label and its text.
	folded []string
	pastes int
}

func newEditor() *editor {
	area := textarea.New()
	area.Prompt, area.ShowLineNumbers, area.MaxWidth = "", false, 0
	area.DynamicHeight, area.MinHeight = true, 1
	area.KeyMap.Paste.SetEnabled(false)
	area.SetVirtualCursor(false)
	area.SetStyles(textarea.Styles{
		Focused: textarea.StyleState{Placeholder: faint, Selection: plain.Reverse(true)},
		Cursor:  textarea.CursorStyle{Blink: true},
	})
	area.SetHeight(1)
	area.Focus()
	return &editor{area: area}
}

func (e *editor) resize(width, height int) {
	if e.area.Width() != width || e.area.MaxHeight != height {
		e.area.MaxHeight = height
		e.area.SetWidth(width)
		e.update(nil) // scrolls to the cursor; an empty paste would delete the selection
	}
}

func (e *editor) text() string {
	return strings.NewReplacer(append([]string{string(tabSign), "\t"}, e.folded...)...).Replace(e.area.Value())
}

func (e *editor) empty() bool { return e.area.Value() == "" }

func (e *editor) set(text string) {
	e.area.Reset()
	e.folded, e.pastes = nil, 0
	e.insert(text)
}

func (e *editor) insert(text string) {
	count := strings.Count(text, "\n") + 1
	if len(text) > foldBytes || count > 2 && count+e.area.LineCount() > foldLines {
		label := fmt.Sprintf("[paste %d: %s]", e.pastes+1, view.Count(count, "line"))
		e.pastes++
		e.folded = append(e.folded, label, text)
		e.update(tea.PasteMsg{Content: label})
		return
	}
	var shown strings.Builder
	for _, r := range text {
		switch char := string(r); {
		case r == '\t':
			shown.WriteRune(tabSign)
		// The text area would drop these, or they would act on the terminal.
		case r == tabSign, r == utf8.RuneError, render.Text(char) != char:
			label := "‹" + strings.Trim(strconv.QuoteRuneToASCII(r), "'") + "›"
			if shown.WriteString(label); !slices.Contains(e.folded, label) {
				e.folded = append(e.folded, label, char)
			}
		default:
			shown.WriteString(char)
		}
	}
	e.update(tea.PasteMsg{Content: shown.String()})
}

func (e *editor) press(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "ctrl+j", "alt+enter", "shift+enter":
		e.insert("\n")
		return nil
	}
	return e.update(key)
}

// update keeps labels whole, since a broken one would be sent in place of its
// text. Deleting a part deletes it all, and what is typed inside goes after it.
func (e *editor) update(msg tea.Msg) (cmd tea.Cmd) {
	before := e.area.Value()
	e.area, cmd = e.area.Update(msg)
	after := e.area.Value()
	if len(e.folded) == 0 || after == before {
		return cmd
	}
	// The edit put typed in place of before[from:to], and left the cursor behind it.
	lines := strings.SplitAfter(after, "\n")
	head := strings.Join(lines[:e.area.Line()], "") + string([]rune(lines[e.area.Line()])[:e.area.Column()])
	from, to := 0, len(before)-len(after)+len(head)
	if !strings.HasSuffix(before, after[len(head):]) {
		e.area.SetValue(before) // it reached past the cursor, so what it did to a label is unknown
		return cmd
	}
	for from < min(to, len(head)) && before[from] == head[from] {
		from++
	}
	typed := head[from:]
	for pair := range slices.Chunk(e.folded, 2) {
		end := 0
		for part := range strings.SplitAfterSeq(before, pair[0]) {
			end += len(part)
			if start := end - len(pair[0]); !strings.HasSuffix(part, pair[0]) || to <= start || from >= end {
				continue
			} else if from == to {
				from, to = end, end
			} else {
				from, to = min(from, start), max(to, end)
			}
		}
	}
	if before[:from]+typed+before[to:] != after {
		e.area.SetValue(before[to:])
		e.area.MoveToBegin()
		e.area, _ = e.area.Update(tea.PasteMsg{Content: before[:from] + typed})
	}
	return cmd
}

// rows draws the editor behind a mark that is two columns wide.
func (e *editor) rows(mark string) []string {
	rows := strings.Split(e.area.View(), "\n")
	for i, row := range rows {
		rows[i], mark = mark+strings.TrimRight(row, " "), "  "
	}
	return rows
}

// cursor returns the place of the cursor, given that the editor is drawn from the row top on.
func (e *editor) cursor(top int) *tea.Cursor {
	cursor := e.area.Cursor()
	if cursor != nil {
		cursor.X += 2
		cursor.Y += top
	}
	return cursor
}
