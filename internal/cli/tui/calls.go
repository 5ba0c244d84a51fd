package tui

import (
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

const (
	tailBytes   = 2048
	tailRows    = 3
	resultLines = 6
	callMargin  = "    "
)

// running is a call that has started and has no result yet.
type running struct {
	id, subagent string
	// state is empty unless it is detached or being cancelled.
	state  string
	tail   string
	length int
}

func (t *thread) run(id string) *running {
	i := slices.IndexFunc(t.running, func(r *running) bool { return r.id == id })
	if i < 0 {
		i, t.running = len(t.running), append(t.running, &running{id: id})
	}
	return t.running[i]
}

func (t *thread) showCall(body event.Body) {
	switch b := body.(type) {
	case *event.CallStarted:
		*t.run(b.Call) = running{id: b.Call}
	case *event.CallDelegated:
		t.run(b.Call).subagent = b.Session
	case *event.CallDetached:
		t.run(b.Call).state = "in the background"
	case *event.CallCancelling:
		t.run(b.Call).state = "cancelling"
	case *event.Delta:
		for _, r := range t.running {
			if known := r.length - b.Offset; b.Kind == event.OutputDelta && r.id == b.Call && known < len(b.Text) {
				r.tail += b.Text[max(known, 0):]
				r.tail, r.length = r.tail[max(len(r.tail)-tailBytes, 0):], b.Offset+len(b.Text)
			}
		}
	case *event.CallFinished:
		t.running = slices.DeleteFunc(t.running, func(r *running) bool { return r.id == b.Call })
		t.showResult(b)
	}
}

// title names a call, whose request may be older than the page.
func (t *thread) title(id, fallback string) string {
	call, known := t.calls[id]
	if !known {
		call.Tool = fallback
	}
	tool, gist, _ := strings.Cut(render.Call(call, lineLimit), " ")
	return bold.Render(tool) + " " + gist
}

func (t *thread) showResult(result *event.CallFinished) {
	if !t.inCalls {
		t.page.gap()
	}
	t.inCalls = true
	mark := good.Render("  ✓ ")
	if result.Status != event.CallCompleted {
		mark = warning.Render("  ✗ ")
	}
	t.page.add(clip(mark+t.title(result.Call, result.Tool), t.page.width))
	call := t.calls[result.Call]
	switch {
	case result.Status != event.CallCompleted:
		t.page.add(paragraphs(callMargin, warning, strings.TrimSpace(render.Result(result)), t.page.width)...)
		t.showOutput(result.Output, result.Tool != "run_command")
	case len(result.Files) > 0:
		for _, file := range result.Files {
			if len(result.Files) > 1 || !strings.HasSuffix(call.Tool, "_file") { // a file tool's title names its file
				t.page.add(clip(callMargin+faint.Render(render.Change(file)), t.page.width))
			}
			t.showDiff(file)
		}
	case call.Effect != event.Read || len(result.Calls) > 0:
		t.showOutput(result.Output, false)
	}
	for _, line := range render.Remarks(result) {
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
		t.page.print(callMargin, faint.Render("… "+render.Count(earlier, "earlier line")))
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
		style := faint
		switch {
		case strings.HasPrefix(line, "@@") && i == 0:
			continue
		case strings.HasPrefix(line, "+"):
			style, line = good, "+ "+line[1:]
		case strings.HasPrefix(line, "-"):
			style, line = warning, "- "+line[1:]
		case strings.HasPrefix(line, " "):
			line = " " + line
		}
		t.page.add(clip(callMargin+style.Render(inert(line)), t.page.width))
	}
}
