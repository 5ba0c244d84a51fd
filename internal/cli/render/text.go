// Package render words receipts, reports and events for a terminal. Nothing that
// it words or writes can act on one.
package render

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Text spells out the characters that could move the cursor, change the terminal
// or reorder a line, and drops carriage returns. Each character is judged alone,
// so a stream may be split anywhere.
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\r':
		case r != '\n' && r != '\t' && unicode.IsControl(r), r >= '\u202a' && r <= '\u202e', r >= '\u2066' && r <= '\u2069':
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

var lineCodes = regexp.MustCompile(`\x1b\[[\d;:?]*[mKGhl]`)

// Uncoloured drops the codes with which a command colours or clears its line, or
// hides the cursor. Any other is left for [Text] to spell out.
func Uncoloured(output string) string { return lineCodes.ReplaceAllString(output, "") }

// Line is [Text] on one line, cut to at most width characters.
func Line(text string, width int) string {
	line := []rune(Text(strings.Join(strings.Fields(text), " ")))
	if len(line) > width {
		return string(line[:width-1]) + "…"
	}
	return string(line)
}

// Count puts a number before a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
