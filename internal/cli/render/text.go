// Package render lays out a session for a terminal, as plain text that cannot act on one.
// It holds no rules: what happened, and the words for it, come from package view.
//
// Begin at [Timeline], which prints a view's updates for `watch`, `run` and `send --wait`.
// The other functions each lay out one thing, such as a [Receipt] or a [Question], and all
// pass their text through [Text].
package render

import (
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
