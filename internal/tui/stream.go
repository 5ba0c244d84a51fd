package tui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// partialRows is how long a line grows in the live area before its start is
// printed.
const partialRows = 6

// stream prints a reply or its reasoning once, whether that comes in deltas,
// whole, or both.
type stream struct {
	page      *page
	reasoning bool
	seen      strings.Builder
	partial   string
	begun     bool
	markdown  markdown
}

// write takes the text that belongs at offset. A new connection repeats some.
func (s *stream) write(offset int, text string) {
	known := s.seen.Len() - offset
	if known < 0 || known >= len(text) {
		return
	}
	s.seen.WriteString(text[known:])
	lines := strings.Split(s.partial+text[known:], "\n")
	for _, line := range lines[:len(lines)-1] {
		s.print(line)
	}
	s.partial = lines[len(lines)-1]
	if width := max(s.page.width-2, 2); len(s.partial) > partialRows*width {
		rows := strings.Split(strings.TrimSpace(ansi.Wrap(inert(s.partial), width, "")), "\n")
		text := inert(s.partial)
		if cut := strings.LastIndex(text, rows[len(rows)-1]); cut > 0 && len(rows) > 1 {
			s.print(strings.TrimRight(text[:cut], " "))
			s.partial = text[cut:]
		}
	}
}

// finish takes the stored text, which for a cut reply may lack the last words
// that were streamed.
func (s *stream) finish(whole string) {
	if seen := s.seen.String(); !strings.HasPrefix(seen, whole) {
		if !strings.HasPrefix(whole, seen) {
			s.reset()
		}
		s.write(0, whole)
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
}

func (s *stream) print(line string) {
	if strings.TrimSpace(line) == "" && s.markdown.fence == "" || !s.begun {
		s.page.gap()
	}
	if strings.TrimSpace(line) != "" || s.markdown.fence != "" {
		s.begun = true
		s.page.add(s.rows(&s.markdown, line)...)
	}
}

func (s *stream) rows(md *markdown, line string) []string {
	if s.reasoning {
		return paragraphs("  ", thought, line, s.page.width)
	}
	return md.rows(line, s.page.width)
}

// live returns the rows of the unfinished line.
func (s *stream) live() (rows []string) {
	if s.partial == "" {
		return nil
	}
	if !s.begun && !s.page.spaced {
		rows = []string{""}
	}
	return append(rows, s.rows(new(s.markdown), s.partial)...)
}
