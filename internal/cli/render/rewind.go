package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// Rewind says what a rewind took back and what it could not, or would if it is a dry run. Its
// advice ends with the command that resumes the session.
func Rewind(asked event.Rewind, r event.RewindReport, resume string) string {
	lines := []string{"Rewound to just before " + asked.Before + "."}
	if asked.DryRun {
		lines[0] = "This is a dry run, and nothing has changed. A rewind to just before " + asked.Before + " would report:"
	}
	effects := RewindEffects(r.Restored, r.Conflicts, r.Stands)
	if lines = append(lines, effects...); len(effects) == 0 {
		lines = append(lines, "No call since then has left an effect.")
	}
	if !asked.Files && len(r.Stands) > 0 {
		lines = append(lines, "No file was put back, as --files was not given.")
	}
	if len(r.Held) > 0 {
		lines = append(lines, "Held: "+strings.Join(r.Held, ", "))
	}
	if len(r.Held) > 0 && !asked.DryRun {
		lines = append(lines, "To release what is held: "+resume)
	}
	if r.Message != nil {
		lines = append(lines, "Instead: "+Receipt(*r.Message))
	}
	return Text(strings.Join(lines, "\n"))
}

// RewindPreview says what a rewind would do, to a person who has yet to agree to it.
func RewindPreview(r event.RewindReport) string {
	lines := []string{"The model would no longer see that message, or what followed. The log keeps it all."}
	lines = slices.Concat(lines, pathList("To be restored:", r.Restored), RewindEffects(nil, r.Conflicts, r.Stands))
	if len(r.Held) > 0 {
		lines = append(lines, "Held: "+strings.Join(r.Held, ", "))
	}
	return Text(strings.Join(lines, "\n"))
}

// RewindEffects lists the files that a rewind restores or leaves alone, and the calls that it cannot undo.
func RewindEffects(restored, conflicts []string, stands []event.CallReport) (lines []string) {
	lines = slices.Concat(pathList("Restored:", restored), pathList("Left alone, as somebody else has changed them or they cannot be written:", conflicts))
	if len(stands) > 0 {
		lines = append(append(lines, "Not undone:"), strings.Split(table(callRows(stands, "  ")), "\n")...)
	}
	return lines
}

func pathList(title string, paths []string) (lines []string) {
	if len(paths) > 0 {
		lines = append(lines, title)
	}
	for _, path := range paths {
		lines = append(lines, "  "+strings.ReplaceAll(Text(path), "\n", `\n`))
	}
	return lines
}

func (t *Timeline) showRewind(r *event.RewindView) {
	t.linef("↶ rewound to just before %s: the model no longer sees that message, or what followed", r.Before)
	for _, line := range RewindEffects(r.Restored, r.Conflicts, r.Stands) {
		t.linef("    %s", line)
	}
}

// showAside prints an answer only once it is whole, since a reply may be streaming meanwhile.
func (t *Timeline) showAside(a *event.AsideView) {
	switch a.State {
	case event.MessagePending:
		t.linef("+ aside %s asked: %s", a.ID, Line(Said(a.Sender, a.Content), noteWidth))
	case event.MessageCompleted:
		t.linef("· aside %s answered, outside the conversation", a.ID)
		t.quote(asideMargin, a.Answer)
		t.endLine()
	default:
		t.linef("! aside %s: %s", a.ID, Line(cmp.Or(a.Words, string(a.State)), noteWidth))
	}
}
