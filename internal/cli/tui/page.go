package tui

import (
	"regexp"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// lineLimit bounds the characters of a line that is then cut to the screen.
const lineLimit = 400

// The colours are the terminal's own, so they suit its background.
var (
	plain   = lipgloss.NewStyle()
	bold    = plain.Bold(true)
	faint   = plain.Faint(true)
	thought = faint.Italic(true)
	code    = plain.Foreground(lipgloss.Cyan)
	good    = plain.Foreground(lipgloss.Green)
	warning = plain.Foreground(lipgloss.Red)

	modeStyles = map[event.Mode]lipgloss.Style{
		event.Steer:    bold.Foreground(lipgloss.Magenta),
		event.Followup: bold.Foreground(lipgloss.BrightBlue),
		event.Inject:   bold.Foreground(lipgloss.Green),
	}
)

// page collects rows on their way to the scrollback.
type page struct {
	width int
	rows  []string
	// spaced says that the last row, printed or not, is blank.
	spaced bool
}

func (p *page) add(rows ...string) {
	for _, row := range rows {
		p.rows, p.spaced = append(p.rows, row), strings.TrimSpace(ansi.Strip(row)) == ""
	}
}

// print adds a line that is already inert and styled.
func (p *page) print(margin, line string) { p.add(wrap(margin, line, p.width)...) }

// note adds text that may be unsafe or too wide, by making it inert and wrapping it.
func (p *page) note(style lipgloss.Style, text string) {
	p.add(paragraphs("", style, text, p.width)...)
}

func (p *page) gap() {
	if !p.spaced {
		p.add("")
	}
}

// inert makes any text safe to measure and to print.
func inert(text string) string { return strings.ReplaceAll(render.Text(text), "\t", render.TabSpaces) }

// wrap breaks a styled line between words, and starts each row with margin.
func wrap(margin, line string, width int) []string {
	rows := strings.Split(lipgloss.Wrap(line, max(width-ansi.StringWidth(margin), 2), ""), "\n")
	for i := range rows {
		rows[i] = margin + rows[i]
	}
	return rows
}

// paragraphs wraps any text.
func paragraphs(margin string, style lipgloss.Style, text string, width int) (rows []string) {
	for line := range strings.SplitSeq(inert(text), "\n") {
		rows = append(rows, wrap(margin, style.Render(line), width)...)
	}
	return rows
}

// verbatim breaks any text at the edge, and keeps every space.
func verbatim(margin string, style lipgloss.Style, text string, width int) (rows []string) {
	for row := range strings.SplitSeq(ansi.Hardwrap(inert(text), max(width-ansi.StringWidth(margin), 2), true), "\n") {
		rows = append(rows, margin+style.Render(row))
	}
	return rows
}

func clip(row string, width int) string { return ansi.Truncate(row, width, "…") }

var (
	fenceMark   = regexp.MustCompile("^\\s*(```+|~~~+)([^`]*)$")
	headingMark = regexp.MustCompile(`^#{1,6} +`)
	itemMark    = regexp.MustCompile(`^( {0,12})([-*+]|\d{1,3}[.)]) +`)
	spanMark    = regexp.MustCompile("`[^`]+`|\\*\\*[^*\\s](?:[^*]*[^*\\s])?\\*\\*")
	// notBold knows a power or a glob by the character on each side of its stars.
	notBold = regexp.MustCompile(`^[\w/.)\]\\]|[\w/]$|\*\*/.*/\*\*`)
)

// markdown styles a reply one line at a time, so that no row changes once it is
// printed.
type markdown struct {
	// fence opened the present block of code.
	fence string
	// indent is the column of the present list item's text. Code starts four further in.
	indent int
}

func (md *markdown) rows(line string, width int) []string {
	const margin = "  "
	line = inert(line)
	if mark := fenceMark.FindStringSubmatch(line); mark != nil {
		if md.fence == "" {
			md.fence = mark[1]
			return verbatim(margin, faint, line, width)
		} else if strings.HasPrefix(mark[1], md.fence) && strings.TrimSpace(mark[2]) == "" {
			md.fence = ""
			return verbatim(margin, faint, line, width)
		}
	}
	// A block of code can also open on the first line of a list item.
	if item := itemMark.FindString(line); item != "" && md.fence == "" {
		if mark := fenceMark.FindStringSubmatch(line[len(item):]); mark != nil {
			md.fence, md.indent = mark[1], len(item)
			return verbatim(margin, faint, line, width)
		}
	}
	indent := len(line) - len(strings.TrimLeft(line, " "))
	if md.fence != "" || indent >= md.indent+4 {
		return verbatim(margin, code, line, width)
	}
	md.indent = min(md.indent, indent)
	if mark := headingMark.FindString(line); mark != "" {
		return wrap(margin, bold.Render(unmarked(line[len(mark):])), width)
	}
	if quoted, is := strings.CutPrefix(line, "> "); is {
		return wrap(margin+faint.Render("│ "), spans(quoted), width)
	}
	if mark := itemMark.FindStringSubmatch(line); mark != nil {
		if md.indent = len(mark[0]); len(mark[2]) == 1 {
			mark[2] = "•"
		}
		bullet := margin + mark[1] + mark[2] + " "
		hang := strings.Repeat(" ", ansi.StringWidth(bullet))
		rows := wrap(hang, spans(line[len(mark[0]):]), width)
		rows[0] = bullet + rows[0][len(hang):]
		return rows
	}
	return wrap(margin, spans(line), width)
}

// hangOf returns the margin of a line's rows after the first.
func hangOf(line string) string {
	if strings.HasPrefix(line, "> ") {
		return "  " + faint.Render("│ ")
	}
	if mark := itemMark.FindStringSubmatch(line); mark != nil {
		return strings.Repeat(" ", len(mark[1])+len(mark[2])+3)
	}
	return "  "
}

func spans(line string) string {
	var out strings.Builder
	done := 0
	for _, at := range spanMark.FindAllStringIndex(line, -1) {
		span := line[at[0]:at[1]]
		before, after := line[max(at[0]-1, 0):at[0]], line[at[1]:min(at[1]+1, len(line))]
		switch {
		case span[0] == '`' && before != "`" && after != "`":
			span = code.Render(span[1 : len(span)-1])
		case span[0] == '*' && !notBold.MatchString(before+span+after):
			span = bold.Render(unmarked(span[2 : len(span)-2]))
		}
		out.WriteString(line[done:at[0]] + span)
		done = at[1]
	}
	return out.String() + line[done:]
}

// unmarked drops a line's bold and code marks, for text that has one style as a whole.
func unmarked(line string) string { return ansi.Strip(spans(line)) }
