package demo

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/steerway/steerway/event"
)

const (
	realModel    = "`--model openai-compatible/NAME --base-url URL`"
	introduction = "I am Steerway's **scripted demo**, not a language model, but my tool calls are real. " +
		"For a real model, start with " + realModel + "."

	maxQuote     = 120 // characters of anything that is quoted
	maxNames     = 4   // names that are shown of a listing
	maxAddressed = 5   // messages that one reply quotes
)

// opening takes up whatever has happened since the last whole reply.
func (s *scene) opening() []string {
	var paragraphs []string
	if !s.introduced && !s.child {
		paragraphs = append(paragraphs, introduction)
		if s.has(editTool) && s.edits == nil {
			paragraphs = append(paragraphs, editsInvitation)
		}
	}
	if s.cut == event.CutBySteer {
		paragraphs = append(paragraphs, "**Cut off.** You spoke while I was writing a call, so it never ran.")
	} else if s.cut != "" && (s.edits == nil || !s.edits.halted) {
		paragraphs = append(paragraphs, "My last reply was cut short, so I am picking up from there.")
	}
	paragraphs = append(paragraphs, s.setbacks...)
	for _, result := range s.late {
		_, output, _ := strings.Cut(result, "\n")
		paragraphs = append(paragraphs, "**The call in the background has ended**, with "+code(output)+".")
	}
	earlier := max(0, len(s.unread)-maxAddressed)
	if earlier > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("I got %d messages at once. These are the last %d.", len(s.unread), maxAddressed))
	}
	for _, message := range s.unread[earlier:] {
		paragraphs = append(paragraphs, s.acknowledge(message))
	}
	return paragraphs
}

func (s *scene) acknowledge(message event.Entry) string {
	said := code(message.Text)
	switch {
	case strings.TrimSpace(message.Text) == "":
		return "You sent only an attachment, which a script cannot read."
	case message.Mode == event.Inject:
		return "**Noted as context:** " + said + ". It does not change my plan."
	case message.ID != s.order.ID && saysContinue(message.Text):
		return "You said " + said + ", so I am carrying on."
	case message.ID != s.order.ID:
		return "You also said " + said + ". A script follows one message at a time, so I take the latest."
	case redirects(message):
		return "**Changing course.** You said " + said + ", so I am dropping my plan."
	case s.touring():
		return "You asked: " + said
	}
	return "**New task:** " + said
}

func (s *scene) summary() []string {
	stopped := saysStop(s.order.Text, s.known)
	var points []string
	for _, tool := range s.forgotten {
		points = append(points, "- I used "+code(tool)+", but its result went in a compaction.")
	}
	for _, f := range s.findings {
		points = append(points, "- "+f.describe())
	}
	switch {
	case stopped:
		return []string{"Stopping here, as you asked, with no more tool calls. Send a follow-up when you want more."}
	case len(points) == 0:
		return []string{"This agent has no tool that my script can use for that, so there is nothing to report."}
	case s.child && len(s.findings) > 0:
		return []string{s.findings[len(s.findings)-1].describe()}
	case !s.touring() || len(s.requested()) > 0:
		return []string{"### Result", strings.Join(points, "\n")}
	}
	closing := []string{"### What I found", strings.Join(points, "\n"),
		"That is the end of my script. Send a follow-up for a shorter task. " + invitation}
	if s.has(editTool) {
		closing = append(closing, editsInvitation)
	}
	return closing
}

// describe says in a sentence or two what a call really gave.
func (f finding) describe() string {
	switch {
	case f.setback() != "":
		return fmt.Sprintf("My %s call was %s.", code(f.tool), f.status)
	case !f.ok():
		return fmt.Sprintf("My %s call ended as %s: %s", code(f.tool), code(string(f.status)), code(strings.Join(f.lines, " ")))
	case f.tool == listTool:
		return f.describeList()
	case f.tool == readTool:
		return f.describeFile()
	case f.tool == searchTool:
		return f.describeMatches()
	}
	return f.describeShow()
}

func (f finding) describeList() string {
	place := "The workspace"
	if f.Path != "." {
		place = code(f.Path)
	}
	if len(f.lines) == 0 {
		return place + " is empty."
	}
	var visible, hidden []string
	for _, name := range f.lines {
		if strings.HasPrefix(name, ".") {
			hidden = append(hidden, code(name))
		} else {
			visible = append(visible, code(name))
		}
	}
	names, lead := append(visible, hidden...), ":"
	if len(names) > maxNames {
		names, lead = names[:maxNames], ", among them"
	}
	return fmt.Sprintf("%s holds %s%s %s.", place, f.amount("entry", "entries"), lead, strings.Join(names, ", "))
}

func (f finding) describeFile() string {
	first := slices.IndexFunc(f.lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if first < 0 {
		return fmt.Sprintf("I found no text in %s.", code(f.Path))
	}
	return fmt.Sprintf("%s has %s, and begins with %s.", code(f.Path), f.amount("line", "lines"), code(f.lines[first]))
}

func (f finding) describeMatches() string {
	word := code(strings.ReplaceAll(strings.TrimPrefix(f.Pattern, "(?i)"), `\`, ""))
	if len(f.lines) == 0 {
		return fmt.Sprintf("The search for %s found nothing.", word)
	}
	return fmt.Sprintf("The search for %s found %s, starting with %s.", word, f.amount("line", "lines"), code(f.lines[0]))
}

func (f finding) amount(one, many string) string {
	amount := fmt.Sprintf("%d %s", len(f.lines), many)
	if len(f.lines) == 1 {
		amount = "1 " + one
	}
	if f.partial {
		return "at least " + amount
	}
	return amount
}

// code quotes others' text as a short Markdown code span, in which nothing can
// act as markup or as a terminal's control code.
func code(text string) string { return longCode(clip(text, maxQuote)) }

// longCode is like code, but shortens nothing.
func longCode(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	if len(words) == 0 {
		return "(no text)"
	}
	text = strings.Join(words, " ")
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
