package machine

import (
	"bytes"
	"slices"
	"strings"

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

// Limits on the images of one call's result.
const (
	maxResultImages     = 8
	maxResultImageBytes = 8 << 20
)

// AddResultImage checks one more image for a call's result, and adds it to the others.
func AddResultImage(images []Image, mediaType string, data []byte) ([]Image, error) {
	size := len(data)
	for _, image := range images {
		size += len(image.Data)
	}
	switch mediaType = Folded(mediaType); {
	case !slices.Contains(imageTypes, mediaType) || len(data) == 0:
		return images, event.ErrInvalid.Errorf("the image is empty, or its type %.40q is not one of %s", mediaType, strings.Join(imageTypes, ", "))
	case len(images) >= maxResultImages || size > maxResultImageBytes:
		return images, event.ErrTooLarge.Errorf("a call's result holds at most %d images, of %d bytes in all", maxResultImages, maxResultImageBytes)
	}
	return append(images, Image{MediaType: mediaType, Data: bytes.Clone(data)}), nil
}

func (d *decision) keepResultImages(s *State, images []Image) (parts []event.Part) {
	for _, image := range images {
		digest := digestOf(image.Data)
		d.keepBlob(s, imageBlob, digest, image.MediaType, image.Data, false)
		parts = append(parts, event.Part{Type: event.ImagePart, MediaType: image.MediaType, Digest: digest})
	}
	return parts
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
	if first, err := d.firstSent(s, c.draft); first != nil || err != nil || (Send{c.draft}).check(d, s) != nil || c.draft.Mode == event.Aside && (AskAside{Draft: c.draft}).check(d, s) != nil {
		return 0, nil //nolint:nilerr // the message's own command gives the refusal
	}
	d.create(s, event.Settings{Tenant: c.draft.Creator})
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
