package machine

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
)

// Limits on what one call may say about files.
const (
	MaxFileBytes = 8 << 20  // of one content
	MaxCallFiles = 100      // that it reads, and that it changes
	maxDiffBytes = 64 << 10 // of all its diffs
	maxPathBytes = 8 << 10
	maxRanges    = 256 // of one file that the model has read in parts
)

// SaveFile stores the content of a file before and after the change that a running
// call is about to make. Repeating it only stores another event.
type SaveFile struct {
	Fence
	saved event.FileSaved
	// contents has both by their digests.
	contents map[string][]byte
}

// NewSaveFile checks a change. Before is nil for a file that does not exist.
func NewSaveFile(f Fence, call, path, name string, before, after []byte, mode uint32) (SaveFile, error) {
	c := SaveFile{Fence: f, saved: event.FileSaved{Call: call, Turn: f.Turn, Path: path, Name: prefix(name, maxPathBytes), After: digestOf(after), Mode: mode}}
	if size := max(len(before), len(after)); size > MaxFileBytes {
		return c, event.ErrTooLarge.Errorf("the file has %d bytes, and only %d can be kept for undoing a change", size, MaxFileBytes)
	}
	if path == "" || len(path) > maxPathBytes || !utf8.ValidString(path) {
		return c, event.ErrInvalid.Errorf("the path of a file must be 1 to %d bytes of UTF-8", maxPathBytes)
	}
	c.contents = map[string][]byte{c.saved.After: bytes.Clone(after)}
	if before != nil {
		c.saved.Before = digestOf(before)
		c.contents[c.saved.Before] = bytes.Clone(before)
	}
	return c, nil
}

// Stages returns the commands that must come first. Each stores one chunk of a content
// that is too large to share a commit.
func (c SaveFile) Stages() (stages []StageFile) {
	for digest, data := range c.contents {
		if len(data) <= blobChunk {
			continue
		}
		for n, chunk := range chunksOf(data) {
			stages = append(stages, StageFile{Fence: c.Fence, call: c.saved.Call, digest: digest, n: n, chunk: chunk})
		}
	}
	return stages
}

func (c SaveFile) decide(d *decision, s *State) (None, error) {
	if _, err := d.runningCall(s, c.Fence, c.saved.Call); err != nil {
		return None{}, err
	}
	for digest, data := range c.contents {
		d.keepBlob(s, fileBlob, digest, "", data, len(data) > blobChunk)
	}
	d.emit(s, new(c.saved))
	return None{}, nil
}

// StageFile stores one chunk ahead of a SaveFile.
type StageFile struct {
	Fence
	call, digest string
	n            int
	chunk        []byte
}

func (c StageFile) decide(d *decision, s *State) (None, error) {
	_, err := d.runningCall(s, c.Fence, c.call)
	if err == nil {
		d.stageChunk(s, fileBlob, c.digest, c.n, c.chunk)
	}
	return None{}, err
}

// runningCall returns a call whose tool may still act.
func (d *decision) runningCall(s *State, f Fence, id string) (*Call, error) {
	over, err := d.checkFence(s, f)
	if err != nil {
		return nil, err
	}
	c := s.Turn.call(id)
	if over.IsOver() || c == nil || c.Phase != running || !c.Cancelling.IsZero() || s.Turn.Ending != nil {
		return nil, event.ErrNotRunning.Errorf("call %q has been stopped, or already has its result", id)
	}
	return c, nil
}

// GetFile reads a content that a SaveFile stored.
type GetFile struct{ Digest string }

func (q GetFile) decide(d *decision, s *State) ([]byte, error) {
	data, _, found := d.blob(s, fileBlob, q.Digest)
	if !found {
		return nil, event.ErrNotFound.Errorf("session %q has no file with the digest %.80q; its file.saved events name those that it has", s.ID, q.Digest)
	}
	return data, nil
}

// FilePart is a part of a file's content that a call shows the model, or has written for it.
type FilePart struct {
	Path, Digest string
	Size         int64
	event.ByteRange
	Written bool
}

// noteFiles records what a completed call has taught the model about files. Clipped
// says that the model gets only some of the call's output, so a read does not count.
func (d *decision) noteFiles(s *State, c *Call, parts []FilePart, clipped bool) {
	for _, part := range parts {
		if clipped && !part.Written || len(part.Path) > maxPathBytes || !utf8.ValidString(part.Path) {
			continue
		}
		known := &event.FileKnown{Path: part.Path, Digest: prefix(part.Digest, 128), Ranges: []event.ByteRange{part.ByteRange}}
		if !part.Written {
			known.Turn, known.Step = s.Turn.Number, c.Step
		}
		if earlier := d.knownFile(s, part.Path); earlier != nil && earlier.Digest == known.Digest {
			if earlier.Whole {
				continue
			}
			known.Ranges = joinRanges(append(known.Ranges, earlier.Ranges...))
		}
		if first := known.Ranges[0]; first.From <= 0 && first.To >= part.Size {
			known.Whole, known.Ranges = true, nil
		}
		d.emit(s, known)
	}
}

// knownFile returns what the model knows of a file, or nil. What it learnt in a part of the
// conversation that was rewound, it no longer knows.
func (d *decision) knownFile(s *State, path string) *event.FileKnown {
	if seq, found := record[int64](d, s, fileKey(path)); found && !s.isRewound(seq) {
		return eventAs[*event.FileKnown](d, s, seq)
	}
	return nil
}

// joinRanges merges those that touch, and keeps the first maxRanges.
func joinRanges(ranges []event.ByteRange) []event.ByteRange {
	slices.SortFunc(ranges, func(a, b event.ByteRange) int { return cmp.Compare(a.From, b.From) })
	joined := ranges[:1]
	for _, r := range ranges[1:] {
		if last := &joined[len(joined)-1]; r.From <= last.To {
			last.To = max(last.To, r.To)
		} else {
			joined = append(joined, r)
		}
	}
	return joined[:min(len(joined), maxRanges)]
}

// KnowsFile says whether the model knew all of a file's content when it asked for a
// call of Step. A read in that same step does not count, since the model had not seen it.
type KnowsFile struct {
	Turn, Step   int
	Path, Digest string
}

func (q KnowsFile) decide(d *decision, s *State) (bool, error) {
	known := d.knownFile(s, q.Path)
	return known != nil && known.Whole && known.Digest == q.Digest && (known.Turn != q.Turn || known.Step < q.Step), nil
}

// cleanChanges bounds what a call says that it changed.
func cleanChanges(changes []event.FileChange) (cleaned []event.FileChange) {
	for _, c := range changes {
		if limit := maxDiffBytes / len(changes); len(c.Diff) > limit {
			c.Diff = prefix(c.Diff, limit) + "\n[The diff was cut here.]\n"
		}
		c.Path, c.Diff = prefix(c.Path, maxPathBytes), prefix(c.Diff, len(c.Diff))
		cleaned = append(cleaned, c)
	}
	return cleaned
}
