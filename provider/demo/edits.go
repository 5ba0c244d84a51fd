package demo

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

const (
	editsTask = "Edit the ten scratch files, one by one."
	// newText is long enough that a person can steer while it streams.
	newText = "This page was rewritten by the demo. While these words stream, the edit is only a proposal. " +
		"If a steer arrives before the last of them, this file stays as it was.\n"

	editsInvitation = "**Send `edits`** to watch me edit ten scratch files, and stop me at the third."
)

var editsName = regexp.MustCompile(`(?i)^edit(s|ing)?$`)

// edits is the progress of the show in which ten files are edited, one a step.
// The script never holds back an edit by itself: it learns of a steer only in the
// next request, so the edit that was streaming is stopped by the gate alone.
type edits struct {
	// viaSubagent says that a subagent is to edit, and delegated that one was asked.
	viaSubagent, delegated bool
	// prepared says that the files were reset for this show.
	prepared bool
	// last is the number of the last file that was edited.
	last int
	// halted says that a person has objected, or that a call has failed.
	halted bool
	// failure is the call that failed, and checked the result of reading the files
	// after the last change.
	failure, checked *finding
}

// followEdits starts, halts, resumes or forgets the show, as a message asks.
func (s *scene) followEdits(message event.Entry) {
	words := subjects(message.Text)
	asked := slices.ContainsFunc(words, editsName.MatchString) &&
		!slices.ContainsFunc(words, func(word string) bool { return !editsName.MatchString(word) && !subagentName.MatchString(word) })
	switch {
	case message.Mode == event.Inject || !s.has(editTool):
	case s.child && message.Text == editsTask:
		s.edits = &edits{prepared: true}
	case asked && !s.child:
		s.edits = &edits{viaSubagent: slices.ContainsFunc(words, subagentName.MatchString) && s.has(delegateTool)}
	case s.edits == nil:
	case saysContinue(message.Text):
		// A subagent that is at work reads the same words, and goes on by itself.
		s.edits.delegated = s.edits.delegated && redirects(message)
		s.edits.halted, s.edits.failure, s.edits.checked = false, nil, nil
	case redirects(message) || s.child:
		s.edits.halted = true
	default:
		s.edits = nil
	}
}

func (e *edits) learn(f finding) {
	switch {
	case f.tool == checkTool:
		e.checked = &f
	case f.tool == delegateTool:
		e.delegated = true
	case f.status == event.CallFailed || f.status == event.CallCancelled:
		e.halted, e.failure = true, &f
	case f.ok() && f.tool == resetTool:
		e.prepared = true
	case f.ok() && f.tool == editTool:
		e.last = scratchNumber(f.Path)
	}
}

// nextEdit returns the show's next words, and the call that goes with them, if any.
func (s *scene) nextEdit() (say, tool string, arguments any) {
	const howToStop = "**At the third file, type `stop` and send it as a steer.**"
	switch e := s.edits; {
	case !e.prepared && e.failure != nil:
		return e.failure.describe(), "", nil
	case !e.prepared && e.halted:
		return "I had not begun, so no file has changed.", "", nil
	case !e.prepared:
		return "First I make ten files in a scratch folder of my own. Your workspace is not touched.", resetTool, input{}
	case !e.halted && e.viaSubagent && !e.delegated:
		return "A **subagent** will edit them, one file a step. " + howToStop +
				" A steer to me reaches the subagent too. In the console, open the subagent to see which file it is at.",
			delegateTool, input{Task: editsTask}
	case !e.halted && !e.viaSubagent && e.last < fileCount:
		n := e.last + 1
		say = fmt.Sprintf("Editing file %d of %d, %s.", n, fileCount, code(scratchFile(n)))
		if n == 1 && !s.child {
			say = "Now I edit them, one by one. " + howToStop + "\n\n" + say
		}
		return say, editTool, input{Path: scratchFile(n), Content: newText}
	case e.checked == nil:
		return "I will read the files to see which have changed.", checkTool, input{}
	}
	return strings.Join(s.reportEdits(), "\n\n"), "", nil
}

// reportEdits goes by what was read from the disk, not by what the script meant to do.
func (s *scene) reportEdits() (paragraphs []string) {
	e := s.edits
	if e.failure != nil {
		paragraphs = append(paragraphs, e.failure.describe())
	}
	if !e.checked.ok() || len(e.checked.lines) == 0 {
		return append(paragraphs, e.checked.describe())
	}
	var changed []string
	for _, line := range e.checked.lines[1:] {
		if name, found := strings.CutPrefix(line, changedMark); found {
			changed = append(changed, code(name))
		}
	}
	result := fmt.Sprintf("**%d of %d files changed**", len(changed), fileCount)
	if len(changed) > 0 && len(changed) < fileCount {
		result += ": " + strings.Join(changed, ", ") + ". The rest are untouched"
	}
	paragraphs = append(paragraphs, result+".")
	if s.child {
		return paragraphs
	}
	next := "Send `edits with a subagent` to stop a subagent in the same way."
	switch {
	case len(changed) == fileCount:
		next = "Send `edits` to try again, and steer while I write."
	case e.viaSubagent || !s.has(delegateTool):
		next = invitation
	}
	return append(paragraphs, "See for yourself in "+longCode(e.checked.lines[0])+". "+next)
}
