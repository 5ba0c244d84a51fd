package machine

import "github.com/steerway/steerway/internal/history"

// The queries below tell how much memory a read would take, and read none of it.

// StepSize estimates the text of a turn's next step, in bytes.
type StepSize struct {
	// History is what the model has been sent so far, and Claim what the boundary would add.
	History, Claim int
}

// GetStepSize sizes the next step of the open turn.
type GetStepSize struct{}

func (GetStepSize) decide(_ *decision, s *State) (StepSize, error) {
	size := StepSize{History: s.Context.Tokens * history.BytesPerToken}
	if s.Turn == nil {
		return size, nil
	}
	for _, m := range s.Inbox.batch(s.Turn.takesFollowups()) {
		size.Claim += m.Bytes
	}
	return size, nil
}

// GetBlobSize answers with the most bytes that an image or a file can have, or with 0 if
// there is none.
type GetBlobSize struct {
	Digest string
	File   bool
}

func (q GetBlobSize) decide(d *decision, s *State) (int, error) {
	kind := imageBlob
	if q.File {
		kind = fileBlob
	}
	r, found := d.blobRecord(s, kind, q.Digest)
	if !found && !q.File && s.Parent != "" {
		return q.decide(d, d.Session(s.Parent))
	}
	return r.Chunks * blobChunk, nil
}
