package steerway

import (
	"cmp"
	"io/fs"
	"sync"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// The methods in this file are for tools that read and change files. They let a session
// keep the earlier content of what it changes, and know what its model has read.

// FileEdit is a change that a call is about to make to a file of up to 8 MiB.
type FileEdit struct {
	// Path is absolute and free of links, so that a file has only one.
	Path string
	// Before is nil if the file does not exist. Mode has its permissions if it does.
	Before, After []byte
	Mode          fs.FileMode
	// Name and Diff are what a person is shown: the path as the model gave it, and the
	// change in the unified format. A call's diffs are cut at 64 KiB.
	Name, Diff string
}

// FileExcerpt is a part of a file's content that the model knows.
type FileExcerpt struct {
	// Path is as in a [FileEdit]. Digest stands for the whole content, of Size bytes.
	Path, Digest string
	Size         int64
	// From and To are the offsets at which the part begins and ends.
	From, To int64
	// Written says that the model wrote the part, and is not reading it now.
	Written bool
}

// callFiles is what a call has said about files. It is recorded with the call's result.
type callFiles struct {
	mu sync.Mutex
	// saving counts the calls of SaveFile that are waiting for the store.
	saving  int
	changes []event.FileChange
	parts   []machine.FilePart
}

// SaveFile stores a file's content before and after a change, and returns once both are
// on disk. Make the change only if it returns nil. One call may change 100 files.
func (c *Call) SaveFile(edit FileEdit) error {
	if c.turn == nil {
		return errNoSession
	}
	if !c.files.beginSave() {
		return event.ErrTooLarge.Errorf("one call may change %d files", machine.MaxCallFiles)
	}
	var saved []event.FileChange
	defer func() { c.files.endSave(saved) }()
	save, err := machine.NewSaveFile(c.turn.taken.Fence, c.ID, edit.Path, cmp.Or(edit.Name, edit.Path), edit.Before, edit.After, uint32(edit.Mode.Perm()))
	if err != nil {
		return err
	}
	for _, stage := range save.Stages() {
		if _, err := command(c.ctx, c.turn, stage, engine.LoopStored); err != nil {
			return err
		}
	}
	if _, err := command(c.ctx, c.turn, save, engine.LoopStored); err != nil {
		return err
	}
	change := event.FileChange{Path: cmp.Or(edit.Name, edit.Path), Change: event.FileModified, Diff: edit.Diff}
	if edit.Before == nil {
		change.Change = event.FileCreated
	}
	saved = append(saved, change)
	return nil
}

// beginSave reports false if the call has changed, or is changing, as many files as it may.
func (f *callFiles) beginSave() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.changes)+f.saving >= machine.MaxCallFiles {
		return false
	}
	f.saving++
	return true
}

func (f *callFiles) endSave(saved []event.FileChange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saving, f.changes = f.saving-1, append(f.changes, saved...)
}

// NoteFile says that the model will know a part of a file from this call. That counts
// only if the call completes, and for a read only if the model gets all of its output.
// Beyond 100 parts a call, the rest are not counted.
func (c *Call) NoteFile(part FileExcerpt) {
	c.files.mu.Lock()
	defer c.files.mu.Unlock()
	if len(c.files.parts) < machine.MaxCallFiles {
		c.files.parts = append(c.files.parts, machine.FilePart{
			Path: part.Path, Digest: part.Digest, Size: part.Size, ByteRange: event.ByteRange{From: part.From, To: part.To}, Written: part.Written,
		})
	}
}

// KnowsFile reports whether the model knew all of the content with this digest when it
// asked for the call: it had written it, or read it in earlier steps of this session.
func (c *Call) KnowsFile(path, digest string) (bool, error) {
	if c.turn == nil {
		return false, errNoSession
	}
	return command(c.ctx, c.turn, machine.KnowsFile{Turn: c.turn.Number(), Step: c.step, Path: path, Digest: digest}, engine.LoopStored)
}

// addTo puts what was said into the result of a call that completed.
func (f *callFiles) addTo(finish *machine.Finish) {
	f.mu.Lock()
	defer f.mu.Unlock()
	finish.Files, finish.Parts = f.changes, f.parts
}
