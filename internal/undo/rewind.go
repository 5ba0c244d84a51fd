package undo

import (
	"io/fs"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// File is a file to put back.
type File struct {
	// Caller made the first change, and its session has the earlier content.
	Caller
	Path string
	// Digest is that of the earlier content, or empty if there was no file.
	Digest string
	Mode   fs.FileMode
	// Expected has the digests that the file has if nobody else has changed it.
	Expected []string
}

// Tools is what a rewind needs of the tools that made the calls.
type Tools interface {
	// CanRestore reports whether a tool changes nothing but files, and can put them back.
	CanRestore(Caller) (bool, error)
	// Restore puts a file back, or reports false and leaves it alone. Its error is that of
	// something that is worth trying again, such as the store.
	Restore(File) (bool, error)
}

// Rewind puts the files back if it is asked to, and says what is undone and what stands.
func (w *Work) Rewind(tools Tools, withFiles bool) (machine.Undone, error) {
	undone := machine.Undone{Messages: w.messages, Notifies: w.notifies, EarlierNotifies: w.earlierNotifies, Ended: w.ended, Lasting: w.lasting}
	for _, saves := range w.byFile() {
		if saves = slices.DeleteFunc(saves, func(s *save) bool { return s.undone }); len(saves) == 0 || !withFiles {
			continue
		}
		canRestore, err := tools.CanRestore(saves[0].call.caller)
		if err != nil {
			return undone, err
		} else if !canRestore {
			continue // its calls stand
		}
		file, restored := plan(saves)
		if restored {
			if restored, err = tools.Restore(file); err != nil {
				return undone, err
			}
		}
		if !restored {
			undone.Conflicts = append(undone.Conflicts, saves[0].Name)
			continue
		}
		undone.Restored = append(undone.Restored, saves[0].Name)
		for _, s := range saves {
			s.undone = true
		}
	}
	for _, saves := range w.byFile() {
		if !slices.ContainsFunc(saves, (*save).stands) {
			undone.EverRestored = append(undone.EverRestored, saves[0].Name)
		}
	}
	var err error
	undone.Stands, err = standing(w.calls, tools, &undone.Told)
	return undone, err
}

// byFile groups the changes, in the order of each file's first.
func (w *Work) byFile() (files [][]*save) {
	index := map[string]int{}
	for _, s := range w.saves {
		if _, seen := index[s.Path]; !seen {
			index[s.Path], files = len(files), append(files, nil)
		}
		files[index[s.Path]] = append(files[index[s.Path]], s)
	}
	return files
}

// plan reports false if somebody else changed the file between two of these changes, since
// going back to before the first would lose their work.
func plan(saves []*save) (_ File, isOursAlone bool) {
	first := saves[0]
	expected := []string{first.Before}
	for _, s := range saves {
		if !slices.Contains(expected, s.Before) {
			return File{}, false
		}
		if expected = []string{s.After}; !s.call.completed { // the change may not have been made
			expected = append(expected, s.Before)
		}
	}
	// The earlier content itself is what a rewind leaves that a crash cut short.
	return File{Caller: first.call.caller, Path: first.Path, Digest: first.Before, Mode: fs.FileMode(first.Mode), Expected: append(expected, first.Before)}, true
}

// standing returns the calls whose effect remains, and adds them to told.
func standing(calls []*call, tools Tools, told *[]machine.PastCall) (stands []event.CallReport, err error) {
	for _, c := range calls {
		line := c.CallReport
		switch {
		case !c.ran:
			continue
		case c.isUnread: // no log here says what it did
		case c.Session != "":
			if line.Calls, err = standing(c.delegated, tools, told); err != nil {
				return nil, err
			}
			if len(line.Calls) > 0 || c.effect != event.Read {
				stands = append(stands, line)
			}
			continue
		case c.effect == event.Read:
			continue
		case c.isUnrecorded && (c.completed || c.Check):
		case !slices.ContainsFunc(c.saves, (*save).stands):
			onlyFiles, err := tools.CanRestore(c.caller)
			if err != nil {
				return nil, err
			} else if onlyFiles {
				continue
			}
		}
		if stands = append(stands, line); !c.isInEnded {
			*told = append(*told, c.PastCall)
		}
	}
	return stands, nil
}
