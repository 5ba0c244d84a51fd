package tui

import (
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	// tableLines is how many lines of a table are held back to be lined up.
	tableLines = 100
	// narrowestColumn is as far as a column is squeezed to fit the screen.
	narrowestColumn = 6
)

var (
	tableRule = regexp.MustCompile(`^\s*(\| *:?-+:? *)+\|?\s*$`)
	tableCell = regexp.MustCompile(`\|((?:\\\||[^|])*)`)
	codeSpan  = regexp.MustCompile("`[^`]+`")
)

func inTable(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), "|") }

func cellsOf(line string) (cells []string) {
	for _, found := range tableCell.FindAllStringSubmatch(inert(line), -1) {
		cells = append(cells, strings.ReplaceAll(strings.TrimSpace(found[1]), `\|`, "|"))
	}
	if last := len(cells) - 1; cells[last] == "" {
		return cells[:last]
	}
	return cells
}

// escapeCodeBars escapes the bars in a line's code spans, which would otherwise end a cell.
func escapeCodeBars(line string) string {
	return codeSpan.ReplaceAllStringFunc(line, strings.NewReplacer(`\|`, `\|`, "|", `\|`).Replace)
}

// tableRows lines up a Markdown table, and wraps the cells of its widest columns.
// Lines that are no table, or that have too many columns to fit, stay as they are.
func tableRows(lines []string, width int) (rows []string) {
	asText := func() []string {
		for _, line := range lines {
			rows = append(rows, new(markdown).rows(line, width)...)
		}
		return rows
	}
	if len(lines) < 2 || !tableRule.MatchString(lines[1]) {
		return asText()
	}
	rule := cellsOf(lines[1])
	var table [][]string
	widths := slices.Repeat([]int{1}, len(rule))
	for i, line := range slices.Concat(lines[:1], lines[2:]) {
		cells := cellsOf(line)
		if len(cells) > len(rule) {
			cells = cellsOf(escapeCodeBars(line))
		}
		for c, cell := range cells {
			if cells[c] = spans(cell); i == 0 {
				cells[c] = bold.Render(unmarked(cell))
			}
			if c == len(widths) {
				widths = append(widths, 1)
			}
			widths[c] = max(widths[c], min(ansi.StringWidth(cells[c]), width))
		}
		table = append(table, cells)
	}
	if !squeeze(widths, width-2*len(widths)) {
		return asText()
	}
	for i, cells := range table {
		rows = append(rows, cellRows(cells, widths, rule)...)
		if i == 0 {
			var under strings.Builder
			for _, w := range widths {
				under.WriteString("  " + strings.Repeat("─", w))
			}
			rows = append(rows, faint.Render(under.String()))
		}
	}
	return rows
}

// squeeze narrows the widest columns until all fit in room, if they can.
func squeeze(widths []int, room int) bool {
	for _, w := range widths {
		room -= w
	}
	for ; room < 0; room++ {
		widest := slices.Index(widths, slices.Max(widths))
		if widths[widest] <= narrowestColumn {
			return false
		}
		widths[widest]--
	}
	return true
}

// cellRows sets one line's cells side by side.
func cellRows(cells []string, widths []int, rule []string) (rows []string) {
	left := 0
	for c, cell := range cells {
		left += 2
		for r, part := range wrap("", cell, widths[c]) {
			if r == len(rows) {
				rows = append(rows, "")
			}
			start := left
			if c < len(rule) && rule[c][0] == '-' && strings.HasSuffix(rule[c], ":") {
				start += widths[c] - ansi.StringWidth(part)
			}
			rows[r] += strings.Repeat(" ", max(start-ansi.StringWidth(rows[r]), 1)) + part
		}
		left += widths[c]
	}
	return rows
}
