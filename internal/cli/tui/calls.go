package tui

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

const (
	tailBytes   = 2048
	tailRows    = 3
	resultLines = 6
	callMargin  = "    "
)

// runningCall is a call that has started and has no result yet.
type runningCall struct {
	event.CallView
	// tail is the end of its output so far.
	tail string
}

// runningIndex returns a call's place in t.running, or -1.
func (t *thread) runningIndex(id string) int {
	return slices.IndexFunc(t.running, func(r runningCall) bool { return r.ID == id })
}

func (t *thread) showCall(c *event.CallView) {
	switch i := t.runningIndex(c.ID); {
	case c.Change == event.ChangeEnded:
		t.running = slices.DeleteFunc(t.running, func(r runningCall) bool { return r.ID == c.ID })
		t.showResult(c)
	case i >= 0 && c.Change == event.ChangeStarted:
		t.running[i] = runningCall{CallView: *c} // a call that runs again prints from the start
	case i >= 0:
		t.running[i].CallView = *c
	case c.Status == event.CallRunning:
		t.running = append(t.running, runningCall{CallView: *c})
	}
}

func (t *thread) addOutput(output *event.TextView) {
	if i := t.runningIndex(output.Call); i >= 0 {
		tail := t.running[i].tail + output.Text
		t.running[i].tail = tail[max(len(tail)-tailBytes, 0):]
	}
}

// callTitle names a call on one line.
func callTitle(tool, gist string) string {
	return bold.Render(render.Line(tool, lineLimit)) + " " + render.Line(gist, lineLimit)
}

func (t *thread) showResult(c *event.CallView) {
	if !t.inCalls {
		t.page.gap()
	}
	t.inCalls = true
	mark, style := warning.Render("  ✗ "), warning
	switch c.Status {
	case event.CallCompleted:
		mark = good.Render("  ✓ ")
	case event.CallDeferred:
		mark, style = code.Render("  ◌ "), faint
	}
	if c.IsEffect {
		mark += faint.Render("(made by the loop, not the model) ")
	}
	t.page.add(clip(mark+callTitle(c.Tool, c.Gist), t.page.width))
	if c.StandingApproval != "" {
		t.page.print(callMargin, faint.Render("· ran under an approval that was given with always"))
	}
	if c.Words != "" {
		t.page.add(paragraphs(callMargin, style, c.Words, t.page.width)...)
	}
	switch {
	case c.Status != event.CallCompleted:
		t.showOutput(c.Output, c.Tool != "run_command")
	case len(c.Files) > 0:
		for _, file := range c.Files {
			if len(c.Files) > 1 || !strings.HasSuffix(c.Tool, "_file") { // a file tool's title names its file
				t.page.add(clip(callMargin+faint.Render(render.Change(file)), t.page.width))
			}
			t.showDiff(file)
		}
	case c.Effect != event.Read || len(c.Calls) > 0:
		t.showOutput(c.Output, false)
	}
	for _, line := range render.SubagentMessages(c) {
		t.page.print(callMargin, faint.Render("· "+line))
	}
}

func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// outputLines drops an output's colours, and keeps the last state of a line that
// was redrawn.
func outputLines(output string) []string {
	all := lines(render.Uncoloured(output))
	for i, line := range all {
		line = strings.TrimRight(line, "\r")
		all[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return all
}

// showOutput prints the end of an output. Its lines are cut at the edge, unless
// they are an error's, which ends with what to do.
func (t *thread) showOutput(output string, isError bool) {
	all := outputLines(output)
	if earlier := len(all) - resultLines; earlier > 0 {
		t.page.print(callMargin, faint.Render("… "+view.Count(earlier, "earlier line")))
		all = all[earlier:]
	}
	for _, line := range all {
		if isError {
			t.page.print(callMargin+faint.Render("┆ "), faint.Render(clip(inert(line), lineLimit)))
		} else {
			t.page.add(clip(callMargin+faint.Render("┆ "+inert(line)), t.page.width))
		}
	}
}

func (t *thread) showDiff(file event.FileChange) {
	for i, line := range render.Diff(file) {
		if strings.HasPrefix(line, "@@") && i == 0 {
			continue
		}
		if strings.IndexAny(line, "+- ") == 0 {
			line = line[:1] + " " + line[1:]
		}
		t.page.add(clip(callMargin+diffStyle(line).Render(inert(line)), t.page.width))
	}
}

func diffStyle(line string) lipgloss.Style {
	switch {
	case strings.HasPrefix(line, "+"):
		return good
	case strings.HasPrefix(line, "-"):
		return warning
	}
	return faint
}
