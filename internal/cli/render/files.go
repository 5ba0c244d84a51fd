package render

import (
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

const diffLines = 80

// TabSpaces stands for a tab where the width of a line must be known.
const TabSpaces = "    "

// Change says what became of a file, as in "modified notes.txt".
func Change(file event.FileChange) string {
	return Line(string(file.Change)+" "+file.Path, noteWidth)
}

// Diff returns the first lines of [WholeDiff]. If there are more, a last line counts them.
func Diff(file event.FileChange) []string {
	lines := WholeDiff(file)
	if more := len(lines) - diffLines; more > 0 {
		return append(lines[:diffLines], "… "+view.Count(more, "more line"))
	}
	return lines
}

// WholeDiff returns the lines of a file's diff, without its header.
func WholeDiff(file event.FileChange) []string {
	diff := file.Diff
	if strings.HasPrefix(diff, "--- ") {
		diff = diff[strings.Index(diff, "\n@@")+1:]
	}
	if diff == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(DiffText(diff), "\n"), "\n")
}

// DiffText is [Text] for a diff. It shows a carriage return inside a line, which many languages
// take for a line's end. Where a change would not show otherwise, it also shows tabs and CRLF.
func DiffText(diff string) string {
	if hasHiddenChange(diff) {
		return Text(strings.NewReplacer("\t", "␉", "\r", "␍").Replace(diff))
	}
	return Text(strings.NewReplacer("\r\n", "\n", "\r", "␍").Replace(diff))
}

// hasHiddenChange reports whether a diff adds a line that only looks like one that it removes.
func hasHiddenChange(diff string) bool {
	asShown, removed := strings.NewReplacer("\t", TabSpaces, "\r\n", "\n").Replace, map[string]string{}
	for line := range strings.Lines(diff) {
		switch text := line[1:]; line[0] {
		case '-':
			removed[asShown(text)] = text
		case '+':
			if old, found := removed[asShown(text)]; found && old != text {
				return true
			}
		}
	}
	return false
}
