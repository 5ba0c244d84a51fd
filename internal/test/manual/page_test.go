//go:build unix

package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// step is one thing that a page tells its reader to do.
type step struct {
	// place is the page and the line, for a failure's message.
	place string
	// action is "run" for a command, and otherwise the first word of a test comment.
	action string
	// argument is the command, or the rest of the comment.
	argument string
	// lines are the command's output, or the block below the comment.
	lines []string
}

var testComment = regexp.MustCompile(`^<!-- test: (\w+) ?(.*) -->$`)

// readSteps fails on a block that is neither commands nor marked, so that none goes unchecked by accident.
func readSteps(t *testing.T, page string) (steps []step) {
	var marked, inBlock, inCommands bool
	for i, line := range strings.Split(string(must(os.ReadFile(page))), "\n") {
		place := fmt.Sprintf("%s:%d", filepath.Base(page), i+1)
		comment := testComment.FindStringSubmatch(line)
		switch {
		case inBlock && line == "```":
			marked, inBlock, inCommands = false, false, false
		case inCommands && strings.HasPrefix(line, "$ "):
			steps = append(steps, step{place: place, action: "run", argument: line[2:]})
		case inBlock:
			last := &steps[len(steps)-1]
			if last.lines == nil && strings.HasSuffix(last.argument, `\`) {
				last.argument += "\n" + line
			} else {
				last.lines = append(last.lines, line)
			}
		case comment != nil:
			steps = append(steps, step{place: place, action: comment[1], argument: comment[2]})
			marked = comment[1] != "part" && comment[1] != "kill"
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			if !marked && line != "```console" {
				t.Fatalf("%s: no test comment says how this block is checked", place)
			}
			inBlock, inCommands = true, !marked
		}
	}
	return steps
}

// pattern makes a regular expression for lines of a page, to match what tidy returns.
func pattern(lines []string) string {
	var all strings.Builder
	for line := range strings.Lines(tidy(strings.Join(lines, "\n"))) {
		if line == "…\n" {
			all.WriteString(`(?:.*\n)*?`)
			continue
		}
		all.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
	}
	return all.String()
}

// tidy drops empty lines and indentation, and leaves one space between words.
func tidy(text string) string {
	var all strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			all.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return all.String()
}
