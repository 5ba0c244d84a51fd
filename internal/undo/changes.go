package undo

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/steerway/steerway/event"
)

// Limits on the diffs of one list. A file beyond them is listed with a remark for its diff.
const (
	maxFileDiff = 1 << 20
	maxAllDiffs = 8 << 20
)

// Changes returns one change for each file, from before the first call that changed it to after
// the last. What somebody else did between two calls is left out, so that diff has several
// parts. Read returns a content that a session has stored.
func (w *Work) Changes(read func(session, digest string) ([]byte, error)) ([]event.FileChange, error) {
	changes, room := []event.FileChange{}, maxAllDiffs
	for _, saves := range w.byFile() {
		if saves = slices.DeleteFunc(saves, func(s *save) bool { return !s.call.completed }); len(saves) == 0 {
			continue
		}
		change := event.FileChange{Path: saves[0].Name, Change: event.FileModified}
		if saves[0].Before == "" {
			change.Change = event.FileCreated
		}
		limit := max(min(maxFileDiff, room), 0)
		for first, i := saves[0], 0; i < len(saves) && limit > 0 && len(change.Diff) <= limit; i++ {
			if i+1 < len(saves) && saves[i+1].Before == saves[i].After {
				continue
			}
			part, err := diff(first, saves[i], read)
			if err != nil {
				return nil, err
			}
			change.Diff, first = change.Diff+part, saves[min(i+1, len(saves)-1)]
		}
		if len(change.Diff) > limit || limit == 0 {
			change.Diff = strings.ToValidUTF8(change.Diff[:limit], "") + "\n[The diff was cut here.]\n"
		}
		changes, room = append(changes, change), room-len(change.Diff)
	}
	return changes, nil
}

func diff(first, last *save, read func(session, digest string) ([]byte, error)) (string, error) {
	after, err := read(last.call.caller.Session, last.After)
	label, before := "/dev/null", []byte(nil)
	if first.Before != "" && err == nil {
		label = "a/" + first.Name
		before, err = read(first.call.caller.Session, first.Before)
	}
	if slices.Contains(before, 0) || slices.Contains(after, 0) {
		return "[The file is not UTF-8 text. Each call's result has its own diff.]\n", err
	}
	return strings.ToValidUTF8(udiff.Unified(label, "b/"+first.Name, string(before), string(after)), "\uFFFD"), err
}
