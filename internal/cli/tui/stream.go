package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// partialRows is how long a line grows in the live area before its start is
// printed.
const partialRows = 6

// stream prints a reply or its reasoning line by line, as its text arrives.
type stream struct {
	page      *page
	reasoning bool
	// written is all the text so far, and partial is its last line, which has no end yet.
	written  strings.Builder
	partial  string
	begun    bool
	markdown markdown
	// table holds a table's lines until its last, which may be the widest.
	table []string
	// hang is the margin of a line whose start has been printed.
	hang string
}

func (s *stream) write(text string) {
	s.written.WriteString(text)
	lines := strings.Split(s.partial+text, "\n")
	for _, line := range lines[:len(lines)-1] {
		s.print(line)
	}
	s.partial = lines[len(lines)-1]
	if width := max(s.page.width-2, 2); len(s.partial) > partialRows*width && (!s.inTable(s.partial) || len(s.partial) > foldBytes) {
		s.spill(width)
	}
}

// spill prints the start of an unfinished line.
func (s *stream) spill(width int) {
	text := inert(s.partial)
	cut := s.rowEnd(text, width)
	if cut == 0 {
		rows := strings.Split(strings.TrimSpace(ansi.Wrap(text, width, "")), "\n")
		if cut = strings.LastIndex(text, rows[len(rows)-1]); cut <= 0 || len(rows) == 1 {
			return
		}
	}
	hang := cmp.Or(s.hang, hangOf(text))
	s.print(strings.TrimRight(text[:cut], " "))
	s.partial, s.hang = text[cut:], hang
}

// rowEnd returns a place near the end of text where a new row starts once it is
// styled, and no span is open; or 0.
func (s *stream) rowEnd(text string, width int) int {
	if s.reasoning || s.markdown.fence != "" || len(text) > foldBytes {
		return 0
	}
	after := 0 // the height with one more word
	for at := strings.LastIndexByte(text, ' '); at > len(text)-4*width; at = strings.LastIndexByte(text[:at], ' ') {
		height := len(s.rows(new(s.markdown), text[:at]))
		if rest := spanMark.ReplaceAllString(text[:at], ""); height < after && !strings.Contains(rest, "`") && !strings.Contains(rest, "**") {
			return at + 1
		}
		after = height
	}
	return 0
}

// finish ends the stream with the stored text. Printed rows cannot be replaced, so a reply
// that was cut to less than was written is not printed again.
func (s *stream) finish(whole string) {
	if !strings.HasPrefix(s.written.String(), whole) {
		s.reset()
		s.write(whole)
	}
	s.reset()
}

func (s *stream) reset() {
	s.flush()
	*s = stream{page: s.page, reasoning: s.reasoning}
}

func (s *stream) flush() {
	if s.partial != "" {
		s.print(s.partial)
		s.partial = ""
	}
	s.endTable()
}

func (s *stream) inTable(line string) bool {
	return !s.reasoning && s.markdown.fence == "" && s.hang == "" && inTable(line)
}

func (s *stream) endTable() {
	s.page.add(tableRows(s.table, s.page.width)...)
	s.table = nil
}

func (s *stream) print(line string) {
	isRow := s.inTable(line)
	if !isRow || len(s.table) == tableLines {
		s.endTable()
	}
	if strings.TrimSpace(line) == "" && s.markdown.fence == "" || !s.begun {
		s.page.gap()
	}
	if isRow {
		s.begun, s.table = true, append(s.table, line)
	} else if strings.TrimSpace(line) != "" || s.markdown.fence != "" {
		s.begun = true
		s.page.add(s.rows(&s.markdown, line)...)
	}
	s.hang = ""
}

func (s *stream) rows(md *markdown, line string) []string {
	if s.reasoning {
		return paragraphs("  ", thought, line, s.page.width)
	}
	if s.hang != "" && md.fence == "" {
		return wrap(s.hang, spans(inert(line)), s.page.width)
	}
	return md.rows(line, s.page.width)
}

// live returns the rows of the unfinished line, and the last of a table's.
func (s *stream) live() (rows []string) {
	if len(s.table) > 0 {
		// This is drawn at every update, so it takes the heading and the last lines only.
		head := min(len(s.table), 2)
		lines := slices.Concat(s.table[:head], s.table[max(len(s.table)-2*partialRows, head):])
		if inTable(s.partial) {
			lines = append(lines, s.partial)
		}
		rows = tableRows(lines, s.page.width)
		if rows = rows[max(len(rows)-2*partialRows, 0):]; inTable(s.partial) {
			return rows
		}
	}
	if s.partial == "" {
		return rows
	}
	if !s.begun && !s.page.spaced {
		rows = []string{""}
	}
	return append(rows, s.rows(new(s.markdown), s.partial)...)
}
