package tui

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/internal/render"
)

const (
	// Longer text stands in the editor as a label. The text area slows down with
	// its content, and cuts it at 10,000 lines.
	foldLines = 200
	foldBytes = 16 << 10
	// tabSign stands for a tab, which the text area would turn into spaces.
	tabSign = "␉"
)

// editor is a text area that gives back what was put in it.
type editor struct {
	area textarea.Model
	// folded holds pairs of a label and its text.
	folded []string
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
		e.insert("")
	}
}

func (e *editor) text() string {
	return strings.NewReplacer(append([]string{tabSign, "\t"}, e.folded...)...).Replace(e.area.Value())
}

func (e *editor) empty() bool { return e.area.Value() == "" }

func (e *editor) set(text string) {
	e.area.Reset()
	e.folded = nil
	e.insert(text)
}

func (e *editor) insert(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	count := strings.Count(text, "\n") + 1
	if len(text) > foldBytes || count > 2 && count+e.area.LineCount() > foldLines {
		label := fmt.Sprintf("[paste %d: %s]", len(e.folded)/2+1, render.Count(count, "line"))
		e.folded, text = append(e.folded, label, text), label
	}
	e.area, _ = e.area.Update(tea.PasteMsg{Content: strings.ReplaceAll(render.Text(text), "\t", tabSign)})
}

func (e *editor) press(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "ctrl+j", "alt+enter", "shift+enter":
		e.insert("\n")
		return nil
	}
	var cmd tea.Cmd
	e.area, cmd = e.area.Update(key)
	return cmd
}
