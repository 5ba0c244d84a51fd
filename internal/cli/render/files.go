package render

import (
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

const diffLines = 80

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
	return strings.Split(Text(strings.TrimSuffix(diff, "\n")), "\n")
}
