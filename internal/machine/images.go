package machine

import (
	"github.com/steerway/steerway/event"
)

// Image is the content of an image part.
type Image struct {
	MediaType string
	Data      []byte
}

func (d *decision) keepImages(s *State, draft *Draft) {
	for digest, image := range draft.Images {
		d.keepBlob(s, imageBlob, digest, image.MediaType, image.Data, draft.StagedIn == s.Log)
	}
}

// Stage stores one chunk of a message's images ahead of the message, and answers
// with the log that has it. It answers 0, and stores nothing, for a message that
// is a repeat or would be refused. No image can be read until its message is accepted.
type Stage struct {
	draft  *Draft
	digest string
	n      int
	chunk  []byte
}

// Stages returns none for images that are small enough for their message's commit.
func (draft *Draft) Stages() (stages []Stage) {
	size := 0
	for digest, image := range draft.Images {
		size += len(image.Data)
		for n, chunk := range chunksOf(image.Data) {
			stages = append(stages, Stage{draft: draft, digest: digest, n: n, chunk: chunk})
		}
	}
	if size <= blobChunk {
		return nil
	}
	return stages
}

func (Stage) creates() {}

func (c Stage) decide(d *decision, s *State) (log int64, _ error) {
	if first, err := d.firstSent(s, c.draft); first != nil || err != nil || (Send{c.draft}).check(d, s) != nil {
		return 0, nil //nolint:nilerr // the message's own command gives the refusal
	}
	d.create(s, event.Settings{})
	d.stageChunk(s, imageBlob, c.digest, c.n, c.chunk)
	return s.Log, nil
}

// GetImage reads an image that was sent to the session.
type GetImage struct{ Digest string }

func (q GetImage) decide(d *decision, s *State) (Image, error) {
	switch data, mediaType, found := d.blob(s, imageBlob, q.Digest); {
	case found:
		return Image{MediaType: mediaType, Data: data}, nil
	case s.Parent != "": // the images of a copy stay with its original
		return q.decide(d, d.Session(s.Parent))
	}
	return Image{}, event.ErrNotFound.Errorf("session %q has no image with the digest %.80q", s.ID, q.Digest)
}
